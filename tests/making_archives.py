"""Make tar files and zips, member by member."""

import io
import json
import tarfile
import warnings
import zipfile

import webdataset

from making import encoded, photo


def content_of(value):
    """A number gives a picture of its own, and a dict gives JSON."""
    if isinstance(value, int):
        return encoded(photo(value, (12, 8)))
    text = json.dumps(value) if isinstance(value, dict) else value
    return text.encode() if isinstance(text, str) else text


def write_tar(path, members):
    """`members` is a dict or a list of pairs. A TarInfo in place of a pair is added as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}"
    with tarfile.open(path, mode) as archive:
        for member in members.items() if isinstance(members, dict) else members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
                continue
            info, content = tarfile.TarInfo(member[0]), content_of(member[1])
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, value in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content_of(value))
    return path


def tar_contents(path):
    with tarfile.open(path) as archive:
        return [(info.name, archive.extractfile(info).read()) for info in archive]


def loaded_shards(paths):
    """The samples as the webdataset library groups them."""
    samples = []
    for path in paths:
        with path.open("rb") as stream:
            files = webdataset.tariterators.tar_file_expander([{"url": "", "stream": stream}])
            samples += webdataset.tariterators.group_by_keys(files)
    return samples
