"""Find the files that a manifest's paths mean."""

from functools import cache
from pathlib import Path, PurePosixPath

from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.files import file_names, find_member

TRIED_ROWS = 20  # Chosen by judgement.
_USUAL_FOLDERS = ("", "images", "img", "train", "train_images")


def resolve_paths(paths: list[str | None], root: Path, manifest: Path) -> list[str | None]:
    """Return `paths` unchanged if one of the first few leads to a file. Otherwise repair them.

    A path may lack its extension or a usual folder, or start with the folders of another
    machine. The longest ending that names a file below `root` is taken.
    """
    if any(_exists(root / path) for path in paths[:TRIED_ROWS] if path):
        return paths
    folders = dict.fromkeys(("", manifest.stem, f"{manifest.stem}_images", *_USUAL_FOLDERS))

    @cache
    def names_in(folder: str) -> dict[str, str]:
        names = file_names(root / folder)
        stems = {Path(n).stem: n for n in names if Path(n).suffix.lower() in EXTENSIONS}
        return stems | {name: name for name in names}

    def find(path: str) -> str:
        *above, name = path.split("/")
        is_foreign = path.startswith("/") or ":" in path.partition("/")[0]
        for start in range(1, len(above) + 1) if is_foreign else [0]:
            for folder in (PurePosixPath(each, *above[start:]) for each in folders):
                if found := names_in(str(folder)).get(name):
                    return str(folder / found)
        return path

    return [find(path) if path and "://" not in path else path for path in paths]


def _exists(path: Path) -> bool:
    try:
        return path.is_file() or bool(find_member(path))
    except OSError:
        return False
