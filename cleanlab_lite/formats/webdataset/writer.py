"""Write any set as shards, or write a set of shards again."""

import io
import json
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cleanlab_lite.annotations import Tags
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Item, Target, safe_name
from cleanlab_lite.formats.sidecars import copy_others, copy_top_files
from cleanlab_lite.formats.webdataset.grouping import Sample, key_of
from cleanlab_lite.formats.webdataset.reader import ShardLayout
from cleanlab_lite.formats.webdataset.records import as_name, json_members, parse, text_members
from cleanlab_lite.images.sources.archives import open_archive, skipped_warnings
from cleanlab_lite.images.sources.members import Place

_SHARD_BYTES = 512 << 20  # A new shard starts above this size. Chosen by judgement.
_COMPRESSIONS = {".tgz": "gz", ".gz": "gz", ".bz2": "bz2", ".xz": "xz"}


def write(cleaned: CleanedSet, target: Target) -> None:
    """A sample has its image, class number (.cls), caption (.txt), and id and columns (.json)."""
    ids, number = cleaned.ids, {n: at for at, n in enumerate(cleaned.classes)}
    others = {name: column.to_pylist() for name, column in cleaned.other_columns().items()}
    archives: dict[str, list[tarfile.TarFile]] = {}
    has_splits = cleaned.has_splits
    with ExitStack() as stack:
        for at, item in enumerate(cleaned.items()):
            own = archives.setdefault(split := safe_name(item.split or "train"), [])
            if not own or own[-1].offset > _SHARD_BYTES:
                if own:
                    own[-1].close()
                path = target.folder / f"{split}-{len(own):06}.tar"
                own.append(stack.enter_context(_create(path)))
            record = {name: values[at] for name, values in others.items()} | {"id": ids[item.row]}
            if item.label or cleaned.has_tags:
                record["label"] = Tags.names_in(item.label) if cleaned.has_tags else item.label
            if has_splits:
                record["split"] = item.split or "train"
            _add(own[-1], f"{at:09}{Path(item.name).suffix.lower()}", item.data)
            _add(own[-1], f"{at:09}.json", json.dumps(record, default=str).encode())
            if caption := cleaned.captions.get(item.row):
                _add(own[-1], f"{at:09}.txt", caption.encode())
            if item.label and not cleaned.has_tags:
                _add(own[-1], f"{at:09}.cls", str(number[item.label]).encode())


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """Each shard keeps its name, and all of its members but those of the dropped samples."""
    layout = cleaned.samples.layout
    assert isinstance(layout, ShardLayout)
    rows = _rows_by_shard(layout)
    kept, items, labels = set(cleaned.rows.tolist()), cleaned.items(), _Labels(cleaned, layout)
    skipped = []
    for shard in layout.shards:
        name = shard.name if shard == layout.root else shard.relative_to(layout.root)
        with _create(target.folder / name) as archive:
            for member, content in _staying(shard, rows[shard], kept, items, labels):
                _add(archive, member, content)
        skipped += open_archive(shard).skipped
    next(items, None)  # Ends its progress.
    cleaned.warnings.extend(skipped_warnings(skipped))
    cleaned.warnings.extend(copy_others(layout.others, layout.root, target.folder, cleaned.differs))


def resplit(cleaned: CleanedSet, target: Target) -> None:
    """Each shard becomes one for each split, in which its samples keep all their members."""
    layout = cleaned.samples.layout
    assert isinstance(layout, ShardLayout)
    rows, labels = _rows_by_shard(layout), _Labels(cleaned, layout)
    for split in sorted(set(cleaned.new_splits)):
        own = [row for row in cleaned.rows.tolist() if cleaned.new_splits[row] == split]
        kept, items = set(own), replace(cleaned, rows=np.array(own, int)).items()
        for number, shard in enumerate(dict.fromkeys(layout.samples[row].shard for row in own)):
            with _create(target.folder / f"{split}-{number:06}.tar") as archive:
                for member, content in _staying(shard, rows[shard], kept, items, labels):
                    _add(archive, member, content)
        next(items, None)  # Ends its progress.
    skipped = [name for shard in layout.shards for name in open_archive(shard).skipped]
    cleaned.warnings.extend(skipped_warnings(skipped))
    cleaned.warnings.extend(copy_top_files(layout.others, layout.root, target.folder))


def _rows_by_shard(layout: ShardLayout) -> defaultdict[Path, list[int]]:
    rows = defaultdict(list)
    for row, sample in enumerate(layout.samples):
        rows[sample.shard].append(row)
    return rows


def _staying(
    shard: Path, rows: list[int], kept: set[int], items: Iterator[Item], labels: "_Labels"
) -> Iterator[tuple[str, bytes]]:
    """The names and contents of a shard's members, with those of each sample side by side."""
    members, samples = open_archive(shard).members, labels.layout.samples
    row_of = {place: row for row in rows for place in samples[row].places}
    taken = {(key_of(member.place) or ("",))[-1] for member in members.values()}
    last: Place = ()
    for place, member in members.items():
        if (row := row_of.get(place)) is None:
            yield _written_name(member.name, member.place), member.read()
        elif row in kept and place == samples[row].places[0]:
            sample, new = samples[row], labels.changed_members(item := next(items))
            assert item.file
            new[item.file.relative_to(shard).parts] = item.data
            key, own = sample.key, (*member.place[:-1], sample.key)
            # Two samples with one key would be read as one, now that nothing lies between them.
            while own == last and (key == sample.key or key in taken):
                key += "_"
            taken.add(key)
            last = own
            start = _written_name(member.name, member.place).removesuffix(place[-1])
            for each in dict.fromkeys([*sample.places, *new]):
                content = new[each] if each in new else members[each].read()
                yield start + key + each[-1][len(sample.key) :], content


def _written_name(name: str, place: Place) -> str:
    """A name that would lead out of a folder is not written again. A leading `./` stays."""
    return ("./" if name.startswith("./") else "") + "/".join(place)


class _Labels:
    """Spells a new label as the samples that already have that class do."""

    def __init__(self, cleaned: CleanedSet, layout: ShardLayout) -> None:
        self.layout, self._cleaned = layout, cleaned
        self._donors = defaultdict[str | None, list[Sample]](list)
        for sample, label in zip(layout.samples, cleaned.samples.labels, strict=True):
            self._donors[label].append(sample)
        names = {name for label in self._donors for name in cleaned.names_in(label)}
        self._are_numbered = all(map(str.isdecimal, names))
        self._spelled = cache(self._spell)

    def changed_members(self, item: Item) -> dict[Place, bytes]:
        new = self._with_label(item)
        return self._with_split(item, new) if self._cleaned.new_splits else new

    def _with_split(self, item: Item, new: dict[Place, bytes]) -> dict[Place, bytes]:
        """The key `split`, or a member, gets the new split. Other keys of old splits go."""
        sample, keys = self.layout.samples[item.row], self.layout.split_keys
        members = open_archive(sample.shard).members
        for place in json_members(sample):
            record = json.loads(new[place]) if place in new else parse(members[place]) or {}
            if not record.keys().isdisjoint(keys):
                rest = {key: value for key, value in record.items() if key not in keys}
                new[place] = json.dumps(rest | {"split": item.split}).encode()
        texts = text_members(sample, [key[1:] for key in keys if key.startswith(".")])
        return new | {texts[key]: str(item.split).encode() for key in keys if key in texts}

    def _with_label(self, item: Item) -> dict[Place, bytes]:
        """A sample that had no label gains the member that holds one."""
        label, sample = item.label, self.layout.samples[item.row]
        if not label or label == self._cleaned.samples.labels[item.row]:
            return {}
        if self.layout.form.has_votes:
            raise InputError(
                "The shards hold votes, which are not rewritten. Use another --format."
            )
        members, new = open_archive(sample.shard).members, dict[Place, bytes]()
        records = {place: parse(members[place]) for place in json_members(sample)}
        for key in self.layout.label_keys or ["label"]:
            is_member = key.startswith(".")
            if is_member:
                places = [*filter(None, [text_members(sample, [key[1:]]).get(key)])]
            else:
                places = [place for place, record in records.items() if key in (record or ())]
            if not (places or new):
                places = [(*sample.places[0][:-1], sample.key + (key if is_member else ".json"))]
            for place in places:
                value = self._value(key, item.row, label, (records.get(place) or {}).get(key))
                if is_member:
                    new[place] = value if isinstance(value, bytes) else value.encode()
                elif (record := records.setdefault(place, {})) is None:
                    raise _no_place(label)
                else:
                    record[key] = value
                    new[place] = json.dumps(record).encode()
        return new

    def _value(self, key: str, row: int, label: str, old: Any) -> Any:
        """A label that no sample has yet is written as its name, where the others' names are."""
        form, names = self.layout.form, self._cleaned.names_in(label)
        is_twin = key in self.layout.label_keys[1:]
        if form.positions and not is_twin:
            if not set(names) <= set(form.positions):
                raise _no_place(label)
            before = self._cleaned.samples.labels[row]
            changed = set(names) ^ set(self._cleaned.names_in(before))
            cell = old if before else [form.absent] * len(form.positions)
            flags = zip(form.positions, cell, strict=True)
            return [
                type(flag)(1 if name in names else form.absent) if name in changed else flag
                for name, flag in flags
            ]
        if (value := self._spelled(key, label)) is not None:
            return value
        if is_twin or (key.startswith(".") and self._are_numbered and not label.isdecimal()):
            raise _no_place(label)
        if not form.has_lists:
            return label
        return [self._listed.get(name, name) for name in names]

    @cached_property
    def _listed(self) -> dict[str | None, Any]:
        """How the lists spell each name."""
        values = (self._spelled(self.layout.label_keys[0], label) for label in self._donors)
        return {as_name(each): each for own in values if isinstance(own, list) for each in own}

    def _spell(self, key: str, label: str | None) -> Any:
        for sample in self._donors.get(label, ()):
            members = open_archive(sample.shard).members
            if place := text_members(sample, [key[1:]]).get(key):
                return members[place].read()
            for place in reversed(json_members(sample)):
                if (value := (parse(members[place]) or {}).get(key)) is not None:
                    return value
        return None


def _no_place(label: str) -> InputError:
    return InputError(f"The shards have no place for the label '{label}'. Use --format webdataset.")


def _create(path: Path) -> tarfile.TarFile:
    path.parent.mkdir(parents=True, exist_ok=True)
    return tarfile.open(path, f"w:{_COMPRESSIONS.get(path.suffix.lower(), '')}", encoding="utf-8")  # type: ignore[call-overload]


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    info = tarfile.TarInfo(name)
    info.size = len(content)
    archive.addfile(info, io.BytesIO(content))
