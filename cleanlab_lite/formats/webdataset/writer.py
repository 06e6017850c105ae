"""Write WebDataset shards: the source's own again, or new ones."""

import io
import json
import tarfile
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

from cleanlab_lite.annotations import Tags
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target, safe_name
from cleanlab_lite.formats.layout import ShardLayout
from cleanlab_lite.formats.sidecars import copy_others
from cleanlab_lite.formats.webdataset.reader import suffix_of
from cleanlab_lite.images.sources.files import read_file

_SHARD_BYTES = 1 << 29
_COMPRESSIONS = {".tgz": "gz", ".gz": "gz", ".bz2": "bz2", ".xz": "xz"}


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """Each shard keeps its name, and each sample that stays keeps all of its members."""
    given, layout = cleaned.images.samples.labels, cleaned.images.samples.layout
    assert isinstance(layout, ShardLayout)
    folder = target.folder
    donors = {label: row for row, label in enumerate(given)}
    by_shard = groupby(cleaned.items(), key=lambda item: layout.samples[item.row][0])
    number, items = next(by_shard)
    for at, shard in enumerate(layout.shards):
        with _create(folder / shard.relative_to(layout.root)) as archive:
            for item in items if at == number else ():
                members = _members(layout, item.row)
                if item.label and item.label != given[item.row]:
                    donor = _members(layout, donors[item.label]) if item.label in donors else None
                    members = _relabelled(members, donor, item.label, layout.label_key)
                for name, content in members.items():
                    _add(archive, name, content)
        if at == number:
            number, items = next(by_shard, (-1, items))
    others = (layout.root.joinpath(*place) for place in layout.others)
    cleaned.warnings.extend(copy_others(others, layout.root, folder, cleaned.differs))


def write(cleaned: CleanedSet, target: Target) -> None:
    """A sample has its image, its class number as .cls, and its id and columns as .json."""
    ids, number = cleaned.ids, {n: at for at, n in enumerate(cleaned.classes)}
    others = {name: column.to_pylist() for name, column in cleaned.other_columns().items()}
    archives: dict[str, list[tarfile.TarFile]] = {}
    with ExitStack() as stack:
        for at, item in enumerate(cleaned.items()):
            own = archives.setdefault(split := safe_name(item.split or "train"), [])
            if not own or own[-1].offset > _SHARD_BYTES:
                own.append(
                    stack.enter_context(_create(target.folder / f"{split}-{len(own):06}.tar"))
                )
            record = {name: values[at] for name, values in others.items()}
            record |= {"id": ids[item.row]} | ({"label": item.label} if item.label else {})
            record |= {"label": Tags.names_in(item.label)} if cleaned.has_tags else {}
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
    """Spell the new label as the `donor`, a sample that has it, does."""
    names = {suffix_of((name,)): name for name in members}
    spelled = {suffix_of((name,)): content for name, content in (donor or {}).items()}
    if (".json" if key else ".cls") not in names or (
        key and ".cls" in names and ".cls" not in spelled
    ):
        raise InputError(
            f"The shards have no place for the label '{label}'. Use --format webdataset."
        )
    new = {names[".cls"]: spelled.get(".cls", label.encode())} if ".cls" in names else {}
    if key:
        value = json.loads(spelled[".json"])[key] if donor else label
        new[names[".json"]] = json.dumps(
            json.loads(members[names[".json"]]) | {key: value}
        ).encode()
    return members | new


def _create(path: Path) -> tarfile.TarFile:
    path.parent.mkdir(parents=True, exist_ok=True)
    return tarfile.open(path, f"w:{_COMPRESSIONS.get(path.suffix.lower(), '')}")  # type: ignore[call-overload]


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    info = tarfile.TarInfo(name)
    info.size = len(content)
    archive.addfile(info, io.BytesIO(content))
