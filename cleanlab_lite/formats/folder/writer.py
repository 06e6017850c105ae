"""Write a folder for each class."""

from itertools import chain

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Names, Target, safe_name
from cleanlab_lite.formats.layout import FolderLayout
from cleanlab_lite.formats.sidecars import copy_others, find_sidecars, write_image
from cleanlab_lite.formats.table.writer import write_listing
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.text import as_text


def write(cleaned: CleanedSet, target: Target) -> None:
    """`folder/[split/]class/name`, or flat with no classes. Other columns go to manifest.csv."""
    names, lines, has_splits = Names(), [], cleaned.has_splits
    folder, made = target.folder, {target.folder}
    for item in cleaned.items():
        parts = (has_splits and (item.split or "train"), not cleaned.has_tags and item.label)
        place = folder.joinpath(*(safe_name(part) for part in parts if part))
        if place not in made and place.exists():
            raise InputError(
                f"This disk takes the class '{item.label}' for another that differs only in "
                "letter case. Rename one, or export as parquet or CSV."
            )
        place.mkdir(parents=True, exist_ok=True)
        made.add(place)
        path = names.new(place, item.name)
        path.write_bytes(item.data)
        lines.append((as_text(path.relative_to(folder).as_posix()), item.label, item.split))
    cleaned.check_extensions(line[0] for line in lines if not cleaned.has_tags)
    if (others := cleaned.other_columns()) or cleaned.has_tags:
        write_listing(folder / "manifest.csv", cleaned, lines, others)


def rewrite(cleaned: CleanedSet, to: Target) -> None:
    """Write the source's folder again, with the same paths. Only a relabelled image moves."""
    layout, folder = cleaned.images.samples.layout, to.folder
    assert isinstance(layout, FolderLayout)
    given, places, depth = cleaned.images.samples.labels, layout.places, layout.label_depth
    sources = [layout.root.joinpath(*place) for place in places]
    sidecars, taken = find_sidecars(sources, set()), set(sources)
    spelling = {as_text(place[depth]): place[depth] for place in places if len(place) > depth + 1}
    # Names are kept apart without their extensions, so that no image gains another's sidecars.
    stems = Names()
    for place in chain(
        (places[r] for r in cleaned.rows if cleaned.labels[r] == given[r]), layout.others
    ):
        stems.reserve(folder.joinpath(*place).with_suffix(""))
    for item in cleaned.items():
        source, place = sources[item.row], places[item.row]
        target = folder.joinpath(*place)
        if not source.suffix and source.with_name(item.name) not in taken:
            target = target.with_name(item.name)
        if item.label and item.label != given[item.row]:
            name = spelling.get(item.label) or safe_name(item.label)
            # A split's folder may lie among the class folders, with its own classes inside.
            in_split = (
                len(place) > depth + 1 and as_text(place[depth]) == item.split != given[item.row]
            )
            home = _in_class(place, name, depth + 1 if in_split else depth)
            moved = stems.new(folder.joinpath(*home), source.stem)
            target = moved.with_name(moved.name + target.suffix)
        write_image(item.data, source, sidecars.get(source, []), target)

    attached = set(chain.from_iterable(sidecars.values()))
    others = (path for p in layout.others if (path := layout.root.joinpath(*p)) not in attached)
    cleaned.warnings.extend(copy_others(others, layout.root, folder, cleaned.differs))
    cleaned.check_extensions(name for row in cleaned.rows if "." in (name := places[row][-1]))


def _in_class(place: Place, name: str, depth: int) -> Place:
    """The folder of the image at `place`, with `name` as its class."""
    above, below = place[:-1][:depth], place[:-1][depth + 1 :]
    return (*above, *["train"] * (depth - len(above)), name, *below)
