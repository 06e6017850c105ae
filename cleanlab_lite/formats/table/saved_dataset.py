"""A Hugging Face Dataset or DatasetDict, as `save_to_disk` writes it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.split_names import is_plain_split, split_of_path
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX, SPLITS, STATE, read_object
from cleanlab_lite.formats.table.layout import TableLayout
from cleanlab_lite.formats.table.part import Part
from cleanlab_lite.formats.table.reader import read_manifest
from cleanlab_lite.formats.table.rewriter import rewrite_manifests
from cleanlab_lite.formats.texts import encodable
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out, split_kind
from cleanlab_lite.text import as_text


def recognises(request: ReadRequest) -> bool:
    return bool(_datasets(request))


def read(request: ReadRequest) -> Samples:
    """Only the streams that a state.json lists are data. The others are caches of `map`."""
    root, files = request.source.data, request.files
    streams = set(files.with_suffix(ARROW_SUFFIX))
    parts = []
    for folder, split in _splits(request).items():
        state = root.joinpath(*folder, STATE)
        for name in _names(state, "_data_files"):
            if (*folder, name) not in streams:
                raise InputError(f"{state} lists {name}, which is not there. Copy the set again.")
            parts.append(Part(state.with_name(name), split))
    if not parts:
        raise InputError(f"{root} has no rows. It needs one row for each image.")
    samples, used = read_manifest(parts, request), {part.path for part in parts}
    assert isinstance(samples.layout, TableLayout)
    caches = {place for place in streams if root.joinpath(*place) not in used}
    others = [place for place in samples.layout.others if place not in caches]
    return replace(
        samples,
        layout=replace(samples.layout, others=others),
        ignored=files.ignored - Counter({ARROW_SUFFIX: len(parts)}),
    )


def _datasets(request: ReadRequest) -> list[Place]:
    """The folders that each hold a Dataset."""
    folders = {place[:-1] for place in request.files.with_suffix(ARROW_SUFFIX)}
    return [p[:-1] for p in request.files.others if p[-1] == STATE and p[:-1] in folders]


def _splits(request: ReadRequest) -> dict[Place, str | None]:
    """The folder of each Dataset of the set, with its split."""
    root, folders = request.source.data, _datasets(request)
    dicts = [place for place in request.files.others if place[-1] == SPLITS]
    if len(dicts) == 1:
        names = _names(root.joinpath(*dicts[0]), "splits")
        return {(*dicts[0][:-1], name): as_text(name) for name in names}
    if len(folders) == 1:
        return {folders[0]: _own_split(root.joinpath(*folders[0]), request)}
    is_one_set = len({folder[:-1] for folder in folders}) == 1 and all(folders)
    if is_one_set and any(split_kind(folder[-1]) == "train" for folder in folders):
        return {folder: as_text(folder[-1]) for folder in folders}
    sets = [place[:-1] for place in dicts] or folders
    names = [as_text(root.joinpath(*folder)) for folder in sets]
    raise InputError(f"{root} holds several saved sets. Give one of: {listing(names)}.")


def _own_split(folder: Path, request: ReadRequest) -> str | None:
    """A Dataset remembers the split that it was cut from, so its folder's name comes first."""
    split = str(read_object(folder / STATE).get("_split"))
    is_tested = is_plain_split(split) and is_held_out(split)
    return split if is_tested and request.infers_splits and not split_of_path(folder) else None


def _names(path: Path, key: str) -> list[str]:
    """The files or folders that a JSON file lists under `key`."""
    record = read_object(path)
    entries = record.get(key)
    if not isinstance(entries, list) or record.get("_indices_data_files"):
        raise InputError(f"{path} is damaged or out of date. Run save_to_disk again.")
    names = (each.get("filename") if isinstance(each, dict) else each for each in entries)
    return [encodable(str(name)) for name in names]


FORMAT = Format("save_to_disk", recognises, read, rewrite=rewrite_manifests)
