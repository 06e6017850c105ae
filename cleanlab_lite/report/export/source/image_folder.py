"""Write a folder of images again, with the same paths. Only a relabelled picture moves."""

from itertools import chain
from pathlib import Path

from cleanlab_lite.data.archives import Place
from cleanlab_lite.data.layout import FolderLayout
from cleanlab_lite.data.samples import as_text
from cleanlab_lite.report.export.items import CleanedSet, Names, safe_name
from cleanlab_lite.report.export.source.files import copy_others, find_sidecars, write_picture


def write_image_folder(cleaned: CleanedSet, layout: FolderLayout, folder: Path) -> None:
    given, places, depth = cleaned.images.samples.labels, layout.places, layout.label_depth
    sources = [layout.root.joinpath(*place) for place in places]
    sidecars, taken = find_sidecars(sources, set()), set(sources)
    spelling = {as_text(place[depth]): place[depth] for place in places if len(place) > depth + 1}
    # Names are kept apart without their extensions, so that no picture gains another's sidecars.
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
        write_picture(item.data, source, sidecars.get(source, []), target)

    attached = set(chain.from_iterable(sidecars.values()))
    others = (path for p in layout.others if (path := layout.root.joinpath(*p)) not in attached)
    cleaned.warnings.extend(copy_others(others, layout.root, folder, cleaned.differs))
    cleaned.check_extensions(name for row in cleaned.rows if "." in (name := places[row][-1]))


def _in_class(place: Place, name: str, depth: int) -> Place:
    """The folder of the picture at `place`, with `name` as its class."""
    above, below = place[:-1][:depth], place[:-1][depth + 1 :]
    return (*above, *["train"] * (depth - len(above)), name, *below)
