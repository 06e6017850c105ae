"""A folder of images: `[split/]class/name.jpg`."""

from cleanlab_lite.formats.folder.reader import FolderLayout as FolderLayout
from cleanlab_lite.formats.folder.reader import read, recognises
from cleanlab_lite.formats.folder.reader import samples_from_paths as samples_from_paths
from cleanlab_lite.formats.folder.writer import resplit, rewrite, write
from cleanlab_lite.formats.format import Format

FORMAT = Format("folder", recognises, read, write, rewrite, resplit)
