"""Write a set of manifests again, with the images that they name by path."""

import os
from dataclasses import replace
from itertools import accumulate, chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Names, Target, safe_name
from cleanlab_lite.formats.sidecars import copy_others, find_sidecars, write_file, write_image
from cleanlab_lite.formats.table.columns.tags import spell_lists
from cleanlab_lite.formats.table.columns.values import as_names, class_names
from cleanlab_lite.formats.table.files import arrow_file
from cleanlab_lite.formats.table.files.rewrite import Edits, rewrite_table
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.table.layout import TableLayout, TablePart
from cleanlab_lite.formats.table.writer import link_to
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.sources.remote import origin_of
from cleanlab_lite.settings import address_of
from cleanlab_lite.storage import real_path, way_to
from cleanlab_lite.text import as_text


def rewrite_manifests(cleaned: CleanedSet, target: Target) -> None:
    """If the target is one file, only the manifest is written.

    An image is copied if its path stays inside the folder. Any other relative path is changed
    to lead to the source's file. A target that stands alone gets a copy of that too.
    """
    samples, layout = cleaned.samples, cleaned.samples.layout
    assert isinstance(layout, TableLayout)
    root = layout.root or layout.parts[0].path.parent
    stage, home, name = target.folder, target.home, target.name
    files, starts = cleaned.files(), accumulate((len(p.paths) for p in layout.parts), initial=0)
    kept, targets = np.isin(np.arange(len(samples)), cleaned.rows), dict[int, Path]()
    names, taken_in = Names(), dict[Path, Path]()
    for part, start in zip(layout.parts, starts, strict=False):
        place = Path(name) if name else part.path.relative_to(root)
        rows = np.flatnonzero(kept[start : start + len(part.paths)]).tolist()
        edits: Edits = {row: {} for row in rows}
        moved = [row for row in rows if cleaned.labels[start + row] != samples.labels[start + row]]
        new = {row: cleaned.labels[start + row] or "" for row in moved}
        paths = list(part.paths)
        if part.label_column or part.one_hot:
            cells = _label_cells(part, layout, set(new.values()), cleaned)
            edits |= {row: dict(cells[label]) for row, label in new.items()}
        else:
            for row, label in new.items():
                old = samples.labels[start + row]
                paths[row] = _moved(paths[row] or "", old, label, set(paths))
                edits[row][part.image_column or ""] = paths[row]
        for used_path in filter(None, paths if target.stands_alone else ()):
            names.reserve(stage / place.parent / used_path)
        for row in rows:
            file, path = files[start + row], paths[row]
            if not file or not path:
                continue
            inside = Path(os.path.normpath(place.parent / path))
            is_fixed = bool(Path(path).anchor or address_of(path))
            if not (name or is_fixed) and inside.parts[0] != "..":
                targets[start + row] = stage / inside
            elif target.stands_alone:
                if file not in taken_in:
                    beside = stage / place.with_name(f"{place.stem}-images")
                    taken_in[file] = names.new(beside, as_text(file.name).strip())
                targets[start + row] = taken_in[file]
                edits[row][part.image_column or ""] = way_to(taken_in[file], stage / place.parent)
            elif not is_fixed and real_path(home / place.parent / path) != real_path(file):
                link = link_to(file, real_path(home / place.parent))
                edits[row][part.image_column or ""] = origin_of(file) or link
        (stage / place).parent.mkdir(parents=True, exist_ok=True)
        rewrite_table(part.path, stage / place, edits)
    if name:
        return

    manifests, images = {part.path for part in layout.parts}, {file for file in files if file}
    sidecars = find_sidecars(images, manifests)
    for item in replace(cleaned, rows=np.array(sorted(targets), dtype=int)).items():
        assert item.file
        write_image(item.data, item.file, sidecars.get(item.file, []), targets[item.row])
    used = {os.path.normpath(path) for path in chain(manifests, images, *sidecars.values())}
    unused = [p for p in layout.others if os.path.normpath(root.joinpath(*p)) not in used]
    if layout.parts[0].path.suffix == arrow_file.ARROW_SUFFIX and cleaned.differs:
        described = {p for p in unused if p[-1] in arrow_file.DESCRIPTIONS}
        content = fingerprint(cleaned.images.hashes, cleaned.rows.tolist(), cleaned.labels)
        for own in described:
            changed = arrow_file.as_changed(root.joinpath(*own), fingerprint(content, own))
            write_file(stage.joinpath(*own), changed)
        unused = [p for p in unused if p not in described]
    cleaned.warnings.extend(copy_others(unused, root, stage, cleaned.differs))


def _moved(path: str, old: str | None, new: str, taken: set[str | None]) -> str:
    """The path of a relabelled image, where its folder is its label."""
    *folders, name = path.split("/")
    if old not in folders:
        raise InputError(f"The source has no place for the label of {path}. Use another --format.")
    folders[folders.index(old)] = safe_name(new)
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    stems = {os.path.splitext(each or "")[0] for each in taken}  # noqa: PTH122
    tries = ("/".join([*folders, f"{stem}-{n}" if n > 1 else stem]) for n in count(1))
    return next(each for each in tries if each not in stems) + suffix


def _label_cells(
    part: TablePart, layout: TableLayout, wanted: set[str], cleaned: CleanedSet
) -> dict[str, dict[str, Any]]:
    """For each of the `wanted` classes, the cells that give a row that label."""
    if part.label_column:
        values = (spell_lists if cleaned.has_tags else _label_values)(part, layout, wanted)
        return {name: {part.label_column: values[name]} for name in wanted}
    names = {label: cleaned.names_in(label) for label in wanted}
    if missing := set().union(*names.values()) - set(part.one_hot):
        raise InputError(
            f"{part.path} has no column for the class {min(missing)}. Use another --format."
        )
    first = TableFile(part.path).head().select(part.one_hot).to_pylist()[:1]
    kinds = {column: type(value) for row in first for column, value in row.items()}
    return {name: {c: kind(int(c in names[name])) for c, kind in kinds.items()} for name in wanted}


def _label_values(part: TablePart, layout: TableLayout, wanted: set[str]) -> dict[str, Any]:
    """The cell for each of the `wanted` classes, taken from a row that has that class."""
    values: dict[str, Any] = {}
    for each in (part, *layout.parts):
        if wanted <= values.keys():
            break
        if column := each.label_column:
            table = TableFile(each.path).read([column])
            names = as_names(table, column, str(each.path))
            found = dict(zip(names, table[column].to_pylist(), strict=True))
            if pa.types.is_integer(table[column].type):
                found |= {n: at for at, n in enumerate(class_names(table.schema, column) or [])}
            values = {name: value for name, value in found.items() if name} | values
    return {name: name for name in wanted} | values
