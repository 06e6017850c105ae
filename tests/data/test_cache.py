import os

import numpy as np
import pytest

from cleanlab_lite.images.cache import CacheStore

KEY = "ab" * 32


@pytest.fixture
def shard(empty_cache):
    store = CacheStore("traits")
    store.prepare()
    store.add(KEY, np.arange(3))
    store.flush()
    [path] = empty_cache.rglob("*.shard")
    return path


def test_a_shard_outlives_a_lack_of_file_descriptors(shard, monkeypatch):
    resource = pytest.importorskip("resource")
    limits, store = resource.getrlimit(resource.RLIMIT_NOFILE), CacheStore("traits")
    with monkeypatch.context() as patch:
        listed = [*os.scandir(shard.parent)]  # Listing needs a descriptor too.
        patch.setattr(os, "scandir", lambda _: listed)
        os.close(lowest_free := os.open(shard, os.O_RDONLY))
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        try:
            found = store.lookup([KEY])
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert found == {}
    assert store.lookup([KEY])[KEY].tolist() == [0, 1, 2]


def test_a_shard_with_damaged_keys_is_found_once_it_is_written_again(shard):
    shard.write_bytes(shard.read_bytes().replace(bytes.fromhex(KEY), b"?" * 32))
    store = CacheStore("traits")
    assert store.lookup([KEY]) == {}
    store.add(KEY, np.arange(3))
    store.flush()
    assert store.lookup([KEY])[KEY].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:20], lambda data: data.replace(b"\2" + bytes(7), bytes(8))]
)
def test_a_damaged_shard_is_deleted(shard, damage):
    shard.write_bytes(damage(shard.read_bytes()))
    assert CacheStore("traits").lookup([KEY]) == {}
    assert not shard.exists()
