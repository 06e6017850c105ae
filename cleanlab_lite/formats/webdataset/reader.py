"""Read WebDataset shards: tar files in which the members that share a name form a sample."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cleanlab_lite.annotations import class_labels
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.layout import ShardLayout
from cleanlab_lite.formats.split_names import splits_in
from cleanlab_lite.formats.table.columns.splits import find_splits, given_splits
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.archives import TAR_SUFFIXES, Place, open_archive
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out
from cleanlab_lite.text import as_text, unique_ids


def recognises(request: ReadRequest) -> bool:
    """A single tar counts if its images have .cls files, or .json files and no class folders."""
    files = request.files
    if not _is_tar(request.source.data.name) or not files.images:
        return not files.images and any(_is_tar(place[-1]) for place in files.others)
    flat = len({place[:-1] for place in files.images}) == 1
    return 2 * (files.ignored[".cls"] + files.ignored[".json"] * flat) > len(files.images)


def read(request: ReadRequest) -> Samples:
    source, files = request.source, request.files
    root = source.data.parent if files.images else source.data
    places = [(source.data.name,)] if files.images else [p for p in files.others if _is_tar(p[-1])]
    shards, samples, classes, records = [root.joinpath(*p) for p in places], [], [], []
    strays = 0 if files.images else files.ignored.total() + len(files.tables) - len(shards)
    ignored = Counter({"not in a sample": strays})
    for number, shard in enumerate(shards):
        members = open_archive(shard).members
        for own in _by_key(members).values():
            own.sort(key=lambda place: suffix_of(place) not in EXTENSIONS)
            if suffix_of(own[0]) not in EXTENSIONS:
                ignored["not in a sample"] += len(own)
                continue
            texts = {
                suffix_of(p): members[p].read() for p in own if suffix_of(p) in (".cls", ".json")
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


def suffix_of(place: Place) -> str:
    return f".{place[-1].rpartition('.')[2].lower()}"


def _is_tar(name: str) -> bool:
    return name.lower().endswith(TAR_SUFFIXES)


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
