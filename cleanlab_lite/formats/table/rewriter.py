"""Write a set of manifests again, with the images that they name by path."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Names, Target, safe_name
from cleanlab_lite.formats.sidecars import copy_others, find_sidecars, write_file, write_image
from cleanlab_lite.formats.table.files import arrow_file
from cleanlab_lite.formats.table.files.rewrite import Added, Edits, rewrite_table
from cleanlab_lite.formats.table.layout import TableLayout, TablePart, with_rows
from cleanlab_lite.formats.table.relabelling import Relabeller
from cleanlab_lite.formats.table.writer import link_to
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.settings import address_of
from cleanlab_lite.storage import real_path, way_to
from cleanlab_lite.text import as_text

PartEdits = tuple[TablePart, Sequence[int], Edits, Added]
"""A part, with its rows' samples, the rows that stay, and any new rows."""


def rewrite_manifests(cleaned: CleanedSet, target: Target) -> None:
    layout = cleaned.samples.layout
    assert isinstance(layout, TableLayout)
    write_parts(cleaned, _edits(cleaned, layout), target)


def write_parts(cleaned: CleanedSet, parts: Iterable[PartEdits], target: Target) -> None:
    """If the target is one file, only the manifest is written.

    An image is copied if its path stays inside the folder. Any other relative path is changed
    to lead to the source's file. A target that stands alone gets a copy of that too.
    """
    layout = cleaned.samples.layout
    assert isinstance(layout, TableLayout)
    root = layout.root or layout.parts[0].path.parent
    stage, home, name = target.folder, target.home, target.name
    files, targets = cleaned.files(), dict[int, Path]()
    names, taken_in = Names(), dict[Path, Path]()
    for part, sample_of, edits, added in parts:
        place, column = Path(name) if name else part.path.relative_to(root), part.image_column or ""
        paths = {row: values.get(column, part.paths[row]) for row, values in edits.items()}
        for used_path in filter(None, paths.values() if target.stands_alone else ()):
            names.reserve(stage / place.parent / used_path)
        for row, path in paths.items():
            sample, link = sample_of[row], None
            if not (path and (file := files[sample]) and cleaned.images.hashes[sample]):
                continue
            inside = Path(os.path.normpath(place.parent / path))
            is_fixed = bool(Path(path).anchor or address_of(path))
            if not (name or is_fixed) and inside.parts[0] != "..":
                if targets.setdefault(sample, stage / inside) != stage / inside:
                    link = way_to(targets[sample], stage / place.parent)
            elif target.stands_alone:
                if file not in taken_in:
                    beside = stage / place.with_name(f"{place.stem}-images")
                    taken_in[file] = names.new(beside, as_text(file.name).strip())
                link = way_to(targets.setdefault(sample, taken_in[file]), stage / place.parent)
            elif not is_fixed and real_path(home / place.parent / path) != real_path(file):
                link = address_of(file) or link_to(file, real_path(home / place.parent))
            for values in (edits[row], *added.get(row, ())) if link else ():
                values[column] = link
        (stage / place).parent.mkdir(parents=True, exist_ok=True)
        rewrite_table(part.path, stage / place, edits, added)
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


def _edits(cleaned: CleanedSet, layout: TableLayout) -> Iterator[PartEdits]:
    samples, kept, form = cleaned.samples, set(cleaned.rows.tolist()), layout.form
    every = layout.sample_of or range(len(samples))
    changed = {row for row in kept if cleaned.labels[row] != samples.labels[row]}
    if changed and form.has_votes:
        raise InputError(
            f"The source has votes, and no place for the new label of {samples.ids[min(changed)]}. "
            "Use --format csv or parquet."
        )
    listed = defaultdict(set)
    for sample, tag in zip(every, form.row_tags, strict=False):
        listed[sample].add(tag)
    for part, span in with_rows(layout.parts):
        sample_of, rows_of = every[span], defaultdict(list)
        edits: Edits = {row: {} for row, sample in enumerate(sample_of) if sample in kept}
        for row in (row for row in edits if sample_of[row] in changed):
            rows_of[sample_of[row]].append(row)
        relabeller, added = Relabeller(part, layout, span.start), dict[int, list[dict[str, Any]]]()
        has_labels = part.label_column or part.one_hot
        stems = set() if has_labels else {os.path.splitext(p or "")[0] for p in part.paths}  # noqa: PTH122
        for sample, rows in rows_of.items():
            old, new = (
                {*cleaned.names_in(own[sample])} for own in (samples.labels, cleaned.labels)
            )
            if form.row_tags:
                staying, more = relabeller.tag_rows(rows, old, new, new - listed[sample])
                listed[sample] |= new
                added[max(staying)] = more
                edits.update(staying)
                for row in set(rows) - set(staying):
                    del edits[row]
            elif has_labels:
                edits |= {row: relabeller.row(row, old, new) for row in rows}
            else:
                path = _moved(part.paths[rows[0]] or "", samples.labels[sample], min(new), stems)
                edits |= {row: {part.image_column or "": path} for row in rows}
        yield part, sample_of, edits, added


def _moved(path: str, old: str | None, new: str, stems: set[str]) -> str:
    """The path of a relabelled image, where its folder is its label. It is added to `stems`."""
    *folders, name = path.split("/")
    if old not in folders:
        raise InputError(f"The source has no place for the label of {path}. Use another --format.")
    folders[folders.index(old)] = safe_name(new)
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    tries = ("/".join([*folders, f"{stem}-{n}" if n > 1 else stem]) for n in count(1))
    stems.add(free := next(each for each in tries if each not in stems))
    return free + suffix
