"""Tell shards from a packed folder, and from a folder of images."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.table.sources import KAGGLE, METADATA
from cleanlab_lite.formats.webdataset.grouping import extension, is_image, key_of
from cleanlab_lite.formats.webdataset.records import CLASS_FIELDS
from cleanlab_lite.images.sources.archives import TAR_SUFFIXES, open_archive
from cleanlab_lite.images.sources.members import Place


def recognises(request: ReadRequest) -> bool:
    files = request.files
    if is_one_tar(request):
        return _is_shard(request)
    shards = files.with_suffix(*TAR_SUFFIXES)
    if not files.images:
        return bool(shards)
    # A few images for the README may lie beside numbered shards.
    numbered = [place for place in shards if re.search(r"\d\.t[\w.]+$", place[-1].lower())]
    if not numbered or len({place[:-1] for place in files.images}) > 1:
        return False
    members = open_archive(request.source.data.joinpath(*numbered[0])).members
    return len(files.images) < sum(is_image(place[-1]) for place in members) / 2


def is_one_tar(request: ReadRequest) -> bool:
    data, files = request.source.data, request.files
    holds_files = bool(files.images or not files.with_suffix(*TAR_SUFFIXES))
    is_tar = data.name.lower().endswith(TAR_SUFFIXES) and request.is_folder and not data.is_dir()
    return is_tar and holds_files


def _is_shard(request: ReadRequest) -> bool:
    """Whether a single tar is a shard, and not a packed folder.

    Most of its images have a .cls file. With no class folders and no manifest, a .json file or a
    second image such as `0.depth.png` will do.
    """
    files, fields = request.files, defaultdict[Place | None, set[str]](set)
    for place in files.visible:
        fields[key_of(place)].add(place[-1].partition(".")[2].lower())
    # A table that is named after an image is one of that sample's members.
    tables = [place for place in files.tables if not any(map(is_image, fields[key_of(place)]))]
    folder = replace(request, files=replace(files, tables=tables), needs_labels=True)
    has_manifest = KAGGLE.recognises(folder) or METADATA.recognises(folder)
    if request.source.names_columns and not (tables or has_manifest):
        return True
    is_flat = len({place[:-1] for place in files.images}) == 1

    def is_sample(own: set[str]) -> bool:
        kinds = set(map(extension, own))
        has_second = len({"." in field for field in own if is_image(field)}) > 1
        is_paired = ("json" in kinds or has_second) and not has_manifest
        return not kinds.isdisjoint(CLASS_FIELDS) or (is_flat and is_paired)

    counts = Counter(is_sample(own) for own in fields.values() if any(map(is_image, own)))
    return counts[True] > counts[False]
