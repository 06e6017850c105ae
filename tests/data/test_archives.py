import gzip
import ntpath
import os
import stat
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.sources import archives
from cleanlab_lite.images.sources.members import safe_place
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.settings import Source
from making_archives import content_of, write_tar, write_zip

FILES = {f"{'ab'[n % 2]}/{n}.png": n for n in range(6)}


def read(path):
    return read_samples(Source(path))


def link(name, target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def unflagged_zip(path, name):
    """A zip that has the bytes `name` as a class, and no flag that tells their encoding."""
    stand_in = "X" * len(name)
    content = write_zip(path, {f"{stand_in}/1.png": 1, "b/2.png": 2}).read_bytes()
    path.write_bytes(content.replace(f"{stand_in}/".encode(), name + b"/"))
    return path


def test_names_in_a_zip_are_utf8_without_the_flag_and_other_bytes_are_kept(tmp_path):
    samples = read(unflagged_zip(tmp_path / "mac.zip", "雏菊".encode()))
    assert samples.labels == ["b", "雏菊"]
    assert read_bytes(samples.location(1)) == content_of(1)
    samples = read(unflagged_zip(tmp_path / "dos.zip", "café".encode("cp437")))
    assert samples.labels == ["b", "caf\\x82"]
    assert read_bytes(samples.location(1)) == content_of(1)
    assert read(write_zip(tmp_path / "flagged.zip", {"é/1.png": 1, "雏/2.png": 2})).labels == [
        "é",
        "雏",
    ]


DAMAGES = {
    "header": (lambda tar: tar[:3072] + b"?" + tar[3073:], "after 3 files, a header is damaged"),
    "zeroed": (lambda tar: tar[:3072] + bytes(1024) + tar[4096:], "after 3 files, a header"),
    "joined": (lambda tar: tar + tar, "another tar is joined on"),
    "cut between members": (lambda tar: tar[:3072], "cut off after 3 files"),
    "cut in a header": (lambda tar: tar[:3100], "after 3 files"),
    "cut in a member": (lambda tar: tar[:3600], "unexpected end of data"),
    "empty": (lambda tar: b"", "cannot be read as an archive"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", DAMAGES)
def test_a_damaged_tar_is_refused(tmp_path, kind, pack):
    damage, cause = DAMAGES[kind]
    path = write_tar(tmp_path / "set.tar", FILES)
    path.write_bytes(pack(damage(path.read_bytes())))
    with pytest.raises(InputError, match=cause):
        read(path)


@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_huge_tar_header_is_refused_unread(tmp_path, kind):
    header = link("long", "", kind)
    header.size = 1 << 30
    start = header.tobuf(tarfile.GNU_FORMAT)
    (tmp_path / "packed.tgz").write_bytes(gzip.compress(start + bytes(8 << 20), 1))
    (tmp_path / "plain.tar").write_bytes(start)
    os.truncate(tmp_path / "plain.tar", 2 << 30)
    tracemalloc.start()
    for name in ("plain.tar", "packed.tgz"):
        with pytest.raises(InputError, match="a header is over 1 MiB"):
            read(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize("write", [write_tar, write_zip])
def test_of_files_with_one_name_the_last_is_read_and_the_rest_are_counted(tmp_path, write):
    again = [("a/0.png", 10), ("./b/1.png", 11), ("a\\2.png", 12), ("b/../9.png", 13)]
    path = tmp_path / ("set.tar" if write is write_tar else "set.zip")
    samples = read(write(path, [*FILES.items(), *again, ("b/__/9.png", 14)]))
    assert [*map(read_bytes, samples.locations())] == [*map(content_of, (10, 12, 4, 11, 3, 5, 14))]
    assert samples.ignored.total() == 4
    assert "4 files" in samples.warnings[0] and "same name: a/0.png" in samples.warnings[0]


def test_hard_links_are_read_and_symbolic_ones_are_counted(tmp_path):
    links = [link("a/hard.png", "./b/1.png", tarfile.LNKTYPE), link("a/soft.png", "../b/1.png")]
    links += [link("a/lost.png", "nothing", tarfile.LNKTYPE), link("a", "", tarfile.DIRTYPE)]
    samples = read(write_tar(tmp_path / "set.tar", [*FILES.items(), *links]))
    assert read_bytes(samples.location(samples.ids.index("a/hard.png"))) == content_of(1)
    assert samples.ignored == {"link": 2}
    assert "skipped (2): a/soft.png, a/lost.png" in samples.warnings[0]

    soft = zipfile.ZipInfo("a/soft.png")
    soft.external_attr = (stat.S_IFLNK | 0o777) << 16
    samples = read(write_zip(tmp_path / "set.zip", [*FILES.items(), (soft, "0.png"), ("a\\", "")]))
    assert (len(samples), samples.ignored) == (6, {"link": 1})


@pytest.mark.parametrize("manifest", ["labels.csv", "metadata.csv"])
def test_an_archive_with_a_manifest_warns_of_its_links_and_repeated_names(tmp_path, manifest):
    members = [(manifest, "file_name,label\n0.png,cat\n1.png,dog\n"), ("0.png", 0), ("1.png", 1)]
    members += [("1.png", 2), link("soft.png", "0.png")]
    samples = read(write_tar(tmp_path / "set.tar", members))
    assert samples.labels == ["cat", "dog"]
    assert "skipped (1): soft.png" in samples.warnings[0]
    assert "same name: 1.png" in samples.warnings[1]


@pytest.mark.parametrize("name", ["D:/x.png", "D:x.png", "a/D:/x", "\\\\host\\c\\x", "a/.. /../x"])
def test_a_members_name_stays_below_the_root_on_windows(name):
    place = safe_place(name, windows=True)
    assert ntpath.abspath(ntpath.join("C:\\out", *place)) == "\\".join(["C:\\out", *place])
    assert not any(":" in part or part.endswith((" ", ".")) for part in place)


@pytest.mark.parametrize("suffix", ["tar", "tar.gz", "tar.bz2"])
def test_many_shards_are_listed_once_and_none_stays_open(tmp_path, monkeypatch, suffix):
    for n in range(40):
        write_tar(tmp_path / f"{n:02}.{suffix}", {f"{n}.png": n, f"{n}.cls": str(n % 2)})
    listed, tar_members = [], archives.tar_members
    monkeypatch.setattr(archives, "tar_members", lambda *a: listed.append(a) or tar_members(*a))
    before = len([*Path("/dev/fd").iterdir()])
    samples = read(tmp_path)
    for row in [*range(40), *range(39, 0, -7)]:
        assert read_bytes(samples.location(row)) == content_of(row)
    assert len(listed) == 40
    assert len([*Path("/dev/fd").iterdir()]) <= before + 1


def test_an_archive_that_has_changed_is_listed_again(tmp_path):
    for seed in (1, 2):
        path = write_tar(tmp_path / "set.tar.gz", {"a/1.png": seed, "b/2.png": 0})
        assert read_bytes(read(path).location(0)) == content_of(seed)


def test_shards_and_manifests_are_read_inside_a_zip(tmp_path):
    shard = write_tar(tmp_path / "0.tar", {"0.png": 0, "0.cls": "7"}).read_bytes()
    samples = read(write_zip(tmp_path / "shards.zip", {"set/0.tar": shard}))
    assert (samples.labels, read_bytes(samples.location(0))) == (["7"], content_of(0))
    listed = write_zip(tmp_path / "set.zip", FILES | {"m.csv": "image,label\na/0.png,cat\n"})
    samples = read(listed / "m.csv")
    assert (samples.labels, read_bytes(samples.location(0))) == (["cat"], content_of(0))
