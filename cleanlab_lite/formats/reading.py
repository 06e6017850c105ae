"""Read any source as samples."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cleanlab_lite.annotations import Box, ClassLabel, Segmentation, Tags, Unlabeled, Votes
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.captions import find_captions
from cleanlab_lite.formats.class_names import read_class_names
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing, open_source
from cleanlab_lite.formats.masks import panoptic
from cleanlab_lite.formats.masks.reader import has_masks
from cleanlab_lite.formats.registry import FORMATS
from cleanlab_lite.formats.whole_splits import complete_splits
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import NO_LABELS, Source
from cleanlab_lite.splits import NO_SPLITS

_NOTABLE_SHARE = 0.1  # A judgement: fewer unlabeled rows are no sign of classes that lack labels.


def read_samples(
    source: Source,
    out: Path | None = None,
    progress: Progress = SILENT,
    *,
    labels: bool = True,
    images: bool = True,
) -> Samples:
    """Read each sample's id, label and split. No image is decoded, and `out` is never read.

    `labels` and `images` say whether the command needs those columns.
    """
    path, files = open_source(source.data, out, progress)
    infers_splits = source.split_column != NO_SPLITS
    ignores_labels = source.label_column == NO_LABELS
    local = replace(
        source,
        data=path,
        split_column=source.split_column if infers_splits else None,
        label_column=None if ignores_labels else source.label_column,
    )
    is_folder, reads_labels = files is not None, labels and not ignores_labels
    request = ReadRequest(
        local, files or Listing(), is_folder, reads_labels, images, progress, infers_splits
    )
    found, with_boxes = _choose_format(request)
    if found is None:
        raise InputError(
            f"{source.data} is not a folder, a zip or tar file, a data.yaml, or a manifest "
            "(.parquet, .csv, .tsv, .txt, .json or .jsonl). Give the folder that holds the images."
        )
    warnings = _other_annotations(found, with_boxes, request)
    samples = found.read(request)
    samples = replace(samples, format=found.name, warnings=[*samples.warnings, *warnings])
    if not len(samples):
        raise InputError(f"{source.data} has no rows. It needs one row for each image.")
    samples = complete_splits(samples, request)
    if not reads_labels:
        kind = ClassLabel if labels else Unlabeled
        samples = replace(samples, annotations=[None] * len(samples), annotation_type=kind)
    elif source.task not in (None, samples.annotation_type.plural):
        raise InputError(
            f"{source.data} holds no {source.task}: it reads as {samples.description}. Leave out "
            "--task, or name its columns."
        )
    elif source.multi_label and samples.annotation_type is not Tags:
        raise InputError(
            f"--multi-label needs a table with a column of tags, and {source.data} has none."
        )
    samples = replace(samples, find_captions=cache(partial(find_captions, samples, request)))
    _announce(samples, progress)
    return samples


def _choose_format(request: ReadRequest) -> tuple[Format | None, list[Format]]:
    """The first format that recognises the source, and those that would under --task boxes."""
    source, with_boxes = request.source, [each for each in FORMATS if Box in each.holds]
    asked = source if source.task or source.multi_label else replace(source, task="boxes")
    possible = [each for each in with_boxes if each.recognises(replace(request, source=asked))]
    tried = (each for each in FORMATS if each in possible or each not in with_boxes)
    return next((each for each in tried if each.recognises(request)), None), possible


def _other_annotations(found: Format, with_boxes: list[Format], request: ReadRequest) -> list[str]:
    """Warnings of the boxes and the masks that the source has too, and `found` does not read."""
    names = dict.fromkeys(each.name for each in with_boxes if each.name != found.name)
    others, warnings = listing(name.replace("_", " ") for name in names), []
    if others and Box in found.holds:
        warnings.append(
            f"The set is read as {found.name}, and holds boxes as {others} too. An export does not "
            "clean those. To scan them, give their JSON, YAML or table as DATA, or move the "
            f"{found.name} files away."
        )
    elif others:
        warnings.append(
            f"The set is read as classes, but it has boxes too ({others}). To scan those, give "
            "--task boxes. --task classes ends this warning."
        )
    may_miss_masks = Segmentation not in found.holds and not request.source.task
    if may_miss_masks and (panoptic.recognises(request) or has_masks(request)):
        warnings.append(
            "The set has masks too, which are not checked. For those, give --task masks."
        )
    return warnings


def _announce(samples: Samples, progress: Progress) -> None:
    """Say what was understood, so that a misreading shows before the slow work."""
    progress.note(f"Read {len(samples):,} rows as {samples.description}")
    classes = samples.class_sizes() + Counter({"": samples.labels.count(None)})
    votes = (each for each in samples.annotations if isinstance(each, Votes))
    for title, sizes in (
        ("Splits", Counter(split or "" for split in samples.splits)),
        ("Tags" if samples.annotation_type is Tags else "Classes", classes),
        ("Annotators", Counter(name for each in votes for name, _ in each.cast)),
    ):
        if any(sizes):
            counts = (f"{name or '(none)'} {n:,}" for name, n in sizes.most_common())
            progress.note(f"{title}: {listing(counts)}")


def read_to_scan(run: Run) -> Samples:
    labels, images = not run.corpus, run.model.needs_images
    samples = read_samples(run.source, run.out, run.progress, labels=labels, images=images)
    if (path := run.model.class_names) and samples.unlabeled_share > _NOTABLE_SHARE:
        classes = samples.class_sizes()
        names = read_class_names(path, sorted(classes))
        if samples.is_mostly_unlabeled or names.keys() - classes:
            samples = replace(samples, named_classes=sorted(names))
    if run.corpus and (count := samples.captions.count):
        run.progress.note(f"Captions: {count:,}, from {samples.captions.origin}")
        samples = replace(samples, ignored=samples.ignored - Counter(samples.captions.suffixes))
    return samples


def read_examples(data: Path, out: Path) -> Samples:
    """The images of --like, whose labels and splits play no part."""
    return read_samples(Source(data, split_column=NO_SPLITS), out, labels=False)
