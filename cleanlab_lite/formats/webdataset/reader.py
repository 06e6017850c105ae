"""Read shards as rows: a sample's image, its label and its split."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cleanlab_lite.annotations import class_labels
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.split_names import splits_in
from cleanlab_lite.formats.table.columns.splits import find_splits, given_splits
from cleanlab_lite.formats.table.columns.tags import ReadLabels, read_labels
from cleanlab_lite.formats.table.layout import LabelForm
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.formats.webdataset.grouping import (
    Sample,
    choose_images,
    field_names,
    is_image,
    samples_in,
)
from cleanlab_lite.formats.webdataset.recognition import is_one_tar
from cleanlab_lite.formats.webdataset.records import (
    Record,
    cells,
    holds_label,
    is_label_name,
    read_record,
    texts,
)
from cleanlab_lite.images.sources.archives import TAR_SUFFIXES, open_archive, skipped_warnings
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.images.sources.remote import SHARDS_AT_ONCE
from cleanlab_lite.samples import Layout, Samples
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import is_held_out
from cleanlab_lite.text import as_text, plural, unique_ids
from cleanlab_lite.threads import in_threads


@dataclass(frozen=True)
class ShardLayout(Layout):
    """Each row is one of `samples`. `root` is the shards' folder, or the only shard."""

    root: Path
    shards: list[Path]
    samples: list[Sample]
    label_keys: list[str]
    """Where a record has the label, and then the other keys that always say the same."""
    others: list[Place]
    form: LabelForm
    split_keys: list[str]

    def split_columns(self) -> set[str]:
        return set(self.split_keys)


def read(request: ReadRequest) -> Samples:
    source, files, is_one = request.source, request.files, is_one_tar(request)
    places = [()] if is_one else files.with_suffix(*TAR_SUFFIXES)
    shards = [source.data.joinpath(*place) for place in places]
    found: list[Sample] = []
    with request.progress.task("Listing", len(shards), "shards") as advance:
        for shard, _ in zip(shards, in_threads(open_archive, shards, SHARDS_AT_ONCE), strict=True):
            found += _samples_of(shard, source.label_column)
            advance(1)
    chosen = choose_images(found, source.image_column)
    samples = [sample for sample, image in zip(found, chosen, strict=True) if image]
    images = [image for image in chosen if image]
    if not samples:
        raise InputError(
            f"The shards of {source.data} hold no images. They have: {field_names(found) or 'none'}"
            ". If one of those members is the image, name it with --image-column."
        )
    archives = {shard: open_archive(shard) for shard in shards}
    named = (source.label_column, source.split_column, source.group_column)
    wanted = {name.lower().lstrip(".") for name in named if name}
    records, unread = [], []
    for sample in samples:
        record, bad = read_record(sample, archives[sample.shard].members, wanted)
        records.append(record)
        unread += bad
    keys = list(dict.fromkeys(key for record in records for key in record))
    label, split, group = (_key_named(name, keys, samples) for name in named)
    label = label or _label_key(records, keys, request.needs_labels)
    labels = _labels(records, label if request.needs_labels else None, source)

    of_shard = dict(zip(shards, splits_in(places) if len(places) > 1 else [None], strict=True))
    splits = [of_shard[sample.shard] for sample in samples]
    split_keys = [split] if split else []
    if split:
        own = given_splits(split.lstrip("."), texts(records, split), None).splits
        splits = [first or second for first, second in zip(own, splits, strict=True)]
    elif request.infers_splits:
        free = [key for key in keys if key not in (label, group) and not key.startswith(".")]
        inferred = find_splits(free, lambda key: texts(records, key), as_text(source.data), None)
        splits, split_keys = [*map(_stricter, inferred.splits or splits, splits)], inferred.columns

    others = [] if is_one else sorted({*files.visible} - {*places})
    skipped = [name for archive in archives.values() for name in archive.skipped]
    unused = sum(len(archive.members) for archive in archives.values()) + len(skipped)
    unused -= sum(len(sample.places) for sample in samples)
    unused += 0 if is_one else len(others) + files.ignored["hidden"]
    warnings = ([] if is_one else files.warnings) + skipped_warnings(skipped)
    names = (archives[s.shard].members[p].place for s, p in zip(samples, images, strict=True))

    def locate(row: int) -> Path:
        return samples[row].shard.joinpath(*images[row])

    return Samples(
        ids=unique_ids([place_text(name) for name in names]),
        annotations=labels.annotations,
        annotation_type=labels.annotation_type,
        splits=splits,
        groups=texts(records, group),
        locations=lambda: map(locate, range(len(samples))),
        locate=locate,
        ignored=+Counter({"not in a sample": unused}),
        warnings=warnings + _warnings(found, chosen, unread, bool(source.image_column)),
        layout=ShardLayout(
            source.data,
            shards,
            samples,
            _label_keys(records, keys, label),
            others,
            labels.form,
            split_keys,
        ),
        description="WebDataset shards, with "
        + _about_labels(label, samples, request.needs_labels),
    )


def _samples_of(shard: Path, label_column: str | None) -> list[Sample]:
    members = open_archive(shard).members
    return samples_in(shard, lambda place: holds_label(members[place], label_column))


def _key_named(name: str | None, keys: list[str], samples: list[Sample]) -> str | None:
    """An option names a key of the .json member, or else another member."""
    if name is None or name in keys:
        return name
    if (member := f".{name.lower().lstrip('.')}") in keys:
        return member
    own = listing(key for key in keys if not key.startswith("."))
    raise InputError(
        f"The shards have no member or .json key '{name}'. Their members are: "
        f"{field_names(samples)}. Their keys are: {own or 'none'}."
    )


def _label_key(records: list[Record], keys: list[str], is_needed: bool) -> str | None:
    """Lists come last, since beside a class they may be those of the objects in the image."""
    named = sorted(filter(is_label_name, keys), key=lambda key: key != "label")
    in_json = [key for key in named if not key.startswith(".")]
    ranked = (key for key in (*in_json, ".cls", ".cls2") if key in named)
    first = min(ranked, key=lambda key: _has_lists(records, key), default=None)
    if named and not first and is_needed:
        raise InputError(
            f"The shards have several labels: {listing(key[1:] for key in named)}. Choose one with "
            "--label-column."
        )
    return first


def _about_labels(key: str | None, samples: list[Sample], is_needed: bool) -> str:
    if key:
        return f"labels from '{key}'"
    advice = f". --label-column can name a .json key, or one of: {field_names(samples)}"
    return f"no labels{advice}" if is_needed else "no labels"


def _has_lists(records: list[Record], key: str) -> bool:
    return any(isinstance(record.get(key), tuple) for record in records)


def _labels(records: list[Record], key: str | None, source: Source) -> ReadLabels:
    if key and _has_lists(records, key):
        return read_labels(cells(records, key), key, source)
    return ReadLabels(class_labels(texts(records, key)))


def _label_keys(records: list[Record], keys: list[str], label: str | None) -> list[str]:
    """`label`, and the other labels that map one to one onto it, such as a class's number."""

    def is_twin(key: str) -> bool:
        both = zip(cells(records, label), cells(records, key), strict=True)
        pairs = {(str(own), str(other)) for own, other in both if None not in (own, other)}
        return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs}) > 0

    twins = (key for key in keys if key != label and is_label_name(key) and is_twin(key))
    return [label, *twins] if label else []


def _stricter(own: str | None, of_shard: str | None) -> str | None:
    return of_shard if is_held_out(of_shard) and not is_held_out(own) else own or of_shard


def _warnings(
    samples: list[Sample], chosen: list[Place | None], unread: list[Place], was_told: bool
) -> list[str]:
    passed = Counter(
        as_text(field)
        for sample, image in zip(samples, chosen, strict=True)
        for field, place in sample.fields.items()
        if image and place != image and is_image(field)
    )
    empty = [as_text(s.key) for s, image in zip(samples, chosen, strict=True) if not image]
    warnings = []
    if passed and not was_told:
        warnings.append(
            f"The samples have {plural(passed.total(), 'more image')}, which ilfb does not look "
            f"at: {listing(passed, 3)}. To scan those instead, give --image-column."
        )
    if empty:
        warnings.append(
            f"There is no image to scan for {plural(len(empty), 'key')} in the shards: "
            f"{listing(empty, 3)}."
        )
    if unread:
        warnings.append(
            f"No label or split is read from {plural(len(unread), 'member')} in the shards, for "
            f"being damaged or too large: {listing((as_text(p[-1]) for p in unread), 3)}."
        )
    return warnings
