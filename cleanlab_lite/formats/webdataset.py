"""WebDataset shards: tar files in which the members that share a name form a sample."""

import io
import json
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from cleanlab_lite.annotations import Tags, class_labels
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target, safe_name
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.sidecars import copy_others
from cleanlab_lite.formats.split_names import splits_in
from cleanlab_lite.formats.table.columns.splits import find_splits, given_splits
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.archives import TAR_SUFFIXES, Place, open_archive
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.samples import Layout, Samples
from cleanlab_lite.splits import is_held_out
from cleanlab_lite.text import as_text, unique_ids

_SHARD_BYTES = 512 << 20  # A new shard starts above this size. Chosen by judgement.
_COMPRESSIONS = {".tgz": "gz", ".gz": "gz", ".bz2": "bz2", ".xz": "xz"}


@dataclass(frozen=True)
class ShardLayout(Layout):
    """Each row is one of `samples`: its shard, and its members with the image first.

    Its label is the value of `label_key` in its .json member, or else its .cls member's text.
    """

    root: Path
    shards: list[Path]
    samples: list[tuple[int, list[Place]]]
    label_key: str | None
    others: list[Place]


def recognises(request: ReadRequest) -> bool:
    """A single tar counts if its images have .cls files, or .json files and no class folders."""
    files = request.files
    if not request.source.data.name.lower().endswith(TAR_SUFFIXES) or not files.images:
        return not files.images and bool(files.with_suffix(*TAR_SUFFIXES))
    is_flat = len({place[:-1] for place in files.images}) == 1
    suffixes = (".cls", ".json") if is_flat else (".cls",)
    return sum(files.ignored[suffix] for suffix in suffixes) > len(files.images) / 2


def read(request: ReadRequest) -> Samples:
    source, files = request.source, request.files
    root = source.data.parent if files.images else source.data
    places = [(source.data.name,)] if files.images else files.with_suffix(*TAR_SUFFIXES)
    shards, samples, classes, records = [root.joinpath(*p) for p in places], [], [], []
    strays = 0 if files.images else files.ignored.total() + len(files.tables) - len(shards)
    ignored = Counter({"not in a sample": strays})
    for number, shard in enumerate(shards):
        members = open_archive(shard).members
        for own in _by_key(members).values():
            own.sort(key=lambda place: _suffix_of(place) not in EXTENSIONS)
            if _suffix_of(own[0]) not in EXTENSIONS:
                ignored["not in a sample"] += len(own)
                continue
            texts = {
                _suffix_of(p): members[p].read() for p in own if _suffix_of(p) in (".cls", ".json")
            }
            samples.append((number, own))
            classes.append(texts.get(".cls", b"").decode(errors="backslashreplace").strip() or None)
            records.append(_scalars(texts.get(".json")))

    keys = list(dict.fromkeys(key for record in records for key in record))
    for name in filter(None, (source.label_column, source.split_column, source.group_column)):
        if name not in keys and name != "cls":
            raise InputError(
                f"The shards' .json files have no key '{name}'. They have: {listing(keys)}."
            )
    named = [key for key in keys if column_key(key) in LABEL_KEYS]
    label = source.label_column or ("label" if "label" in keys else next(iter(named), None))
    label = label if label in keys else None

    def values(key: str | None, defaults: Iterable[str | None]) -> list[str | None]:
        return [record.get(key) for record in records] if key else list(defaults)

    def locate(row: int) -> Path:
        return shards[samples[row][0]].joinpath(*samples[row][1][0])

    of_shard = splits_in(places) if len(places) > 1 else [None]
    splits = [of_shard[number] for number, _ in samples]
    if key := source.split_column:
        own_splits = given_splits(key, values(key, ()), None).splits
        splits = [own or split for own, split in zip(own_splits, splits, strict=True)]
    elif request.infers_splits:
        free = [key for key in keys if key not in (label, source.group_column)]
        found = find_splits(free, lambda key: values(key, ()), as_text(source.data), None)
        rows = zip(splits, found.splits or splits, strict=True)
        splits = [split if is_held_out(split) else own or split for split, own in rows]
    others = [] if files.images else sorted({*files.others, *files.tables} - {*places})
    return Samples(
        ids=unique_ids([as_text("/".join(own[0])) for _, own in samples]),
        annotations=class_labels(values(label, classes)),
        splits=splits,
        groups=values(source.group_column, [None] * len(samples)),
        locations=lambda: map(locate, range(len(samples))),
        locate=locate,
        ignored=ignored,
        warnings=files.warnings,
        layout=ShardLayout(root, shards, samples, label, others),
        description=f"WebDataset shards, with labels from '{label or '.cls'}'",
    )


def _suffix_of(place: Place) -> str:
    return f".{place[-1].rpartition('.')[2].lower()}"


def _by_key(places: Iterable[Place]) -> dict[Place, list[Place]]:
    """A sample's key is its members' path up to the first dot of the file name."""
    samples = defaultdict(list)
    for place in places:
        if key := place[-1].partition(".")[0]:
            samples[(*place[:-1], key)].append(place)
    return samples


def _scalars(content: bytes | None) -> dict[str, str]:
    try:
        record: dict[str, Any] = dict(json.loads(content or "{}"))
    except (RecursionError, TypeError, ValueError):
        return {}
    return {k: str(v) for k, v in record.items() if isinstance(v, str | int | float) and v != ""}


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """Each shard keeps its name, and each sample that stays keeps all of its members."""
    given, layout = cleaned.samples.labels, cleaned.samples.layout
    assert isinstance(layout, ShardLayout)
    folder = target.folder
    donors = {label: row for row, label in enumerate(given)}
    by_shard = groupby(cleaned.items(), key=lambda item: layout.samples[item.row][0])
    number, items = next(by_shard)
    for at, shard in enumerate(layout.shards):
        with _create(folder / shard.relative_to(layout.root)) as archive:
            if at != number:  # None of its samples stays, so it is written empty.
                continue
            for item in items:
                members = _members(layout, item.row)
                if item.label and item.label != given[item.row]:
                    donor = _members(layout, donors[item.label]) if item.label in donors else None
                    members = _relabelled(members, donor, item.label, layout.label_key)
                for name, content in members.items():
                    _add(archive, name, content)
        number, items = next(by_shard, (-1, items))
    cleaned.warnings.extend(copy_others(layout.others, layout.root, folder, cleaned.differs))


def write(cleaned: CleanedSet, target: Target) -> None:
    """A sample has its image, its class number as .cls, and its id and columns as .json."""
    ids, number = cleaned.ids, {n: at for at, n in enumerate(cleaned.classes)}
    others = {name: column.to_pylist() for name, column in cleaned.other_columns().items()}
    archives: dict[str, list[tarfile.TarFile]] = {}
    with ExitStack() as stack:
        for at, item in enumerate(cleaned.items()):
            own = archives.setdefault(split := safe_name(item.split or "train"), [])
            if not own or own[-1].offset > _SHARD_BYTES:
                path = target.folder / f"{split}-{len(own):06}.tar"
                own.append(stack.enter_context(_create(path)))
            record = {name: values[at] for name, values in others.items()} | {"id": ids[item.row]}
            if item.label or cleaned.has_tags:
                record["label"] = Tags.names_in(item.label) if cleaned.has_tags else item.label
            _add(own[-1], f"{at:09}{Path(item.name).suffix.lower()}", item.data)
            _add(own[-1], f"{at:09}.json", json.dumps(record, default=str).encode())
            if item.label and not cleaned.has_tags:
                _add(own[-1], f"{at:09}.cls", str(number[item.label]).encode())


def _members(layout: ShardLayout, row: int) -> dict[str, bytes]:
    number, places = layout.samples[row]
    return {"/".join(place): read_file(layout.shards[number].joinpath(*place)) for place in places}


def _relabelled(
    members: dict[str, bytes], donor: dict[str, bytes] | None, label: str, key: str | None
) -> dict[str, bytes]:
    """`donor` is a sample that already has the new label, and shows how to spell it."""
    names = {_suffix_of((name,)): name for name in members}
    spelled = {_suffix_of((name,)): content for name, content in (donor or {}).items()}
    lacks_number = key and ".cls" in names and ".cls" not in spelled
    if (".json" if key else ".cls") not in names or lacks_number:
        raise InputError(
            f"The shards have no place for the label '{label}'. Use --format webdataset."
        )
    new = {names[".cls"]: spelled.get(".cls", label.encode())} if ".cls" in names else {}
    if key:
        value = json.loads(spelled[".json"])[key] if donor else label
        record = json.loads(members[names[".json"]]) | {key: value}
        new[names[".json"]] = json.dumps(record).encode()
    return members | new


def _create(path: Path) -> tarfile.TarFile:
    path.parent.mkdir(parents=True, exist_ok=True)
    return tarfile.open(path, f"w:{_COMPRESSIONS.get(path.suffix.lower(), '')}")  # type: ignore[call-overload]


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    info = tarfile.TarInfo(name)
    info.size = len(content)
    archive.addfile(info, io.BytesIO(content))


FORMAT = Format("webdataset", recognises, read, write, rewrite)
