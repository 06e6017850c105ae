"""Complete the splits that a reader found, from what is known of the set as a whole."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.errors import listing
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.folder import FolderLayout
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.split_names import split_of_path, splits_in_folders
from cleanlab_lite.formats.table.layout import TableLayout
from cleanlab_lite.formats.webdataset import ShardLayout
from cleanlab_lite.samples import Samples
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import NO_SPLITS, UNASSIGNED, is_held_out, split_kind


def complete_splits(samples: Samples, request: ReadRequest) -> Samples:
    """Fill in the splits that only paths give, and hold out the rows that belong to none."""
    if not any(samples.splits):
        samples = _from_paths(samples, request)
    names = set(samples.splits)
    kinds = {split_kind(name) for name in names if name}
    if kinds == {None} and not request.infers_splits:
        return _renamed(samples, dict.fromkeys(names))
    # Loose images beside split folders have no label, and are there to be given one.
    if "train" in kinds and None in names and not isinstance(samples.layout, FolderLayout):
        samples = _renamed(samples, {None: UNASSIGNED})
    unknown = sorted(n for n in set(samples.splits) if n and is_held_out(n) and not split_kind(n))
    if not unknown:
        return samples
    warning = (
        f"These splits are held out, since they are not named as training data: {listing(unknown)}."
        " To train on one and clean it, put `train` in its name."
    )
    return replace(samples, warnings=[*samples.warnings, warning])


def keep_scanned_split(samples: Samples, scanned: list[str | None], source: Source) -> Samples:
    """If the set was scanned as one held-out split, keep that split, even after a renaming."""
    split, *others = set(scanned)
    if others or any(samples.splits) or source.split_column == NO_SPLITS:
        return samples
    return _as_one_split(samples, split) if split and is_held_out(split) else samples


def _as_one_split(samples: Samples, split: str) -> Samples:
    """Put all rows of a set that has no splits in the held-out `split`."""
    warning = (
        f"The whole set is read as the split '{split}', so only your decisions change it. If it "
        f"is training data, give --split-column {NO_SPLITS}."
    )
    samples = _renamed(samples, {None: split})
    return replace(samples, is_one_split=True, warnings=[*samples.warnings, warning])


def _from_paths(samples: Samples, request: ReadRequest) -> Samples:
    """Look for splits in the set's name, then in its images' folders, then in their common one."""
    layout = samples.layout
    split = split_of_path(_only_file(samples) or request.source.data)
    split = split or split_of_path(request.source.data)
    if split is None and isinstance(layout, TableLayout | ShardLayout | None):
        folders = [tuple(name.split("/")[:-1]) for name in samples.ids]
        if any(splits := splits_in_folders(folders, samples.labels)):
            return replace(samples, splits=splits)
        split = _split_of_images(layout, request) if isinstance(layout, TableLayout) else None
    if split and is_held_out(split) and request.infers_splits:
        return _as_one_split(samples, split)
    return samples


def _only_file(samples: Samples) -> Path | None:
    layout = samples.layout
    files = [part.path for part in layout.parts] if isinstance(layout, TableLayout) else []
    files = layout.shards if isinstance(layout, ShardLayout) else files
    return files[0] if len(files) == 1 else None


def _split_of_images(layout: TableLayout, request: ReadRequest) -> str | None:
    """The split of the folder that holds all of a manifest's images, if that is not its own."""
    home = layout.parts[0].path.parent
    paths = [path for part in layout.parts for path in part.paths if path]
    shared = os.path.commonprefix(paths).rpartition("/")[0]  # noqa: RUF071
    folder = (request.source.image_root or home) / shared
    is_around = folder.absolute() in (home.absolute(), Path.cwd())
    return split_of_path(folder) if paths and not is_around else None


def _renamed(samples: Samples, names: Mapping[str | None, str | None]) -> Samples:
    layout = samples.layout
    if isinstance(layout, DetectionLayout):
        images = [replace(each, split=names.get(each.split, each.split)) for each in layout.images]
        layout = replace(layout, images=images)
    return replace(
        samples,
        splits=[names.get(split, split) for split in samples.splits],
        layout=layout,
        whole=_renamed(samples.whole, names) if samples.whole else None,
    )
