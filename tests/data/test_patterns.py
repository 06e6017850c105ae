import pytest

from cleanlab_lite.images.sources import buckets, remote
from cleanlab_lite.progress import SILENT

NAMES = ["0.png", "0.txt", "1.png", "a/2.png", "a/b/3.png", "c/4.png", "set.zip"]


@pytest.mark.parametrize(
    ("patterns", "wanted"),
    [
        (["*.png"], ["0.png", "1.png"]),
        (["0.png", "2.png", "a/2.png"], ["0.png", "a/2.png"]),
        (["[!0].png", "?/*.png"], ["1.png", "a/2.png", "c/4.png"]),
        (["a/**/*.png"], ["a/2.png", "a/b/3.png"]),
        (["a/**"], ["a/2.png", "a/b/3.png"]),
        (["set.zip/*", "none/*"], []),
    ],
)
def test_a_pattern_matches_objects_as_it_would_files(bucket, patterns, wanted):
    bucket.upload(dict.fromkeys(NAMES, b"x"), "patterns/")
    found = buckets.list_matches([f"s3://sets/patterns/{each}" for each in patterns], SILENT)
    assert sorted(found) == [buckets.path_of(f"s3://sets/patterns/{name}") for name in wanted]


def test_a_patterns_folder_is_listed_once_and_whole(bucket, monkeypatch):
    bucket.upload(dict.fromkeys(NAMES, b"x"), "listed/")
    asked, real = [], remote._objects
    monkeypatch.setattr(remote, "_objects", lambda *both: asked.append(both[0]) or real(*both))
    found = buckets.list_matches(["s3://sets/listed/0.p*", "s3://sets/listed/1.png"], SILENT)
    assert asked == ["s3://sets/listed"]
    assert buckets.names_in(found[0].parent) == ["0.png", "0.txt", "1.png", "set.zip"]
