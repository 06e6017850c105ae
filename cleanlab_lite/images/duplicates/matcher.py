"""Score and compare pairs of a set's images, through the cache."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Pixels, blocks
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.decode import ImageFault, decode
from cleanlab_lite.images.duplicates.alignment import align, best_direction
from cleanlab_lite.images.duplicates.comparison import MAX_SIDE, compare
from cleanlab_lite.images.duplicates.contents import check_contents
from cleanlab_lite.images.duplicates.groups import Match, Pair
from cleanlab_lite.images.duplicates.warps import exact_warp
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.stats import STATS_VERSION
from cleanlab_lite.images.stream import RandomAccess, sha256
from cleanlab_lite.progress import Advance
from cleanlab_lite.threads import in_threads

VERSION = 4  # Part of the cache's keys. Raise it when the same pair gives another result.
_PAIRS_PER_SHARD = 4096
_SCORES_PER_SHARD = 1 << 18


def rough_scores(
    images: WholeImages, rows: Ints, thumbs: Pixels, pairs: Ints, advance: Advance
) -> Floats:
    """How well the second thumbnail of each of `pairs` (2, m) fits somewhere inside the first.

    `pairs` are sorted, and index into the sample `rows` and their `thumbs`.
    """
    digests = images.digests(rows)
    store = CacheStore("pairs", "rough", VERSION, STATS_VERSION)
    keys = [_key(digests[outer], digests[inner]) for outer, inner in pairs.T.tolist()]
    scores = np.full(len(keys), np.nan, np.float32)
    for places, values in store.find(keys):
        scores[places] = values
    missing = np.flatnonzero(np.isnan(scores))
    by_outer = np.split(missing, np.unique(pairs[0, missing], return_index=True)[1])[1:]

    def score(block: slice) -> int:
        groups = by_outer[block]
        outers = thumbs[[pairs[0, places[0]] for places in groups]]
        fits = align(outers, [thumbs[pairs[1, places]] for places in groups])
        for places, (found, _) in zip(groups, fits, strict=True):
            scores[places] = found
        return sum(map(len, groups))

    if len(missing):
        store.prepare()
        for count in in_threads(score, blocks(len(by_outer), 32)):
            advance(count)
    for block in blocks(len(missing), _SCORES_PER_SHARD):
        for place in missing[block]:
            store.add(keys[place], scores[place])
        store.flush()
    return scores


class Matcher:
    """Compares images at full detail. Pairs index into the sample `rows` and their `thumbs`.

    Only the images in `among` can be compared. Call `flush` at the end.
    """

    def __init__(
        self, images: WholeImages, rows: Ints, thumbs: Pixels, among: Ints, advance: Advance
    ) -> None:
        self._images, self._digests = images, images.digests(rows)
        self._rows, self._thumbs, self._among, self._advance = rows, thumbs, among, advance
        self._store = CacheStore("pairs", "match", VERSION, STATS_VERSION)
        self._known = {key: Match(int(kind)) for key, kind in self._store.everything().items()}
        self._image = lru_cache(maxsize=64)(self._decode)
        self._access: RandomAccess | None = None  # Opened at the first pair that is not cached.

    def __call__(self, pairs: Sequence[Pair]) -> list[Match]:
        keys = [_key(*sorted(self._digests[at] for at in pair)) for pair in pairs]
        missing = {k: pair for k, pair in zip(keys, pairs, strict=True) if k not in self._known}
        if missing:
            self._access = self._access or RandomAccess(
                self._images.samples, self._rows[self._among]
            )
            self._store.prepare()
            results = in_threads(self._compare, missing.values(), self._access.threads)
            for key, match in zip(missing, results, strict=True):
                self._known[key] = match or Match.NONE
                if match is not None:
                    self._store.add(key, np.array(match, np.uint8))
                if len(self._known) % _PAIRS_PER_SHARD == 0:
                    self.flush()
                self._advance(1)
        return [self._known[key] for key in keys]

    def flush(self) -> None:
        self._store.flush()

    def _compare(self, pair: Pair) -> Match | None:
        """None if an image can no longer be read, or a later frame is damaged."""
        both = sorted(pair, key=self._digests.__getitem__)
        flipped, warp = best_direction(self._thumbs[both])
        outer, inner = both[::-1] if flipped else both
        try:
            # Most pairs differ plainly, which large images show at the size that is at hand.
            are_large = all(self._is_large(at) for at in pair)
            if are_large and not compare(self._small_image(outer), self._small_image(inner), warp):
                return Match.NONE
            one, other = self._image(outer), self._image(inner)
            if not (match := compare(one, other, warp)):
                return match

            def find() -> Floats:
                return warp if match == Match.SAME else exact_warp(one, other, warp)

            return check_contents(self._read(outer), self._read(inner), match, find)
        except ImageFault:
            return None

    def _read(self, at: int) -> bytes:
        assert self._access
        data = self._access.read(self._rows[at])
        if sha256(data) != self._digests[at]:
            raise ImageFault("changed during the run")
        return data

    def _is_large(self, at: int) -> bool:
        header = self._images.header(self._rows[at])
        return header is not None and min(header.size) > MAX_SIDE

    def _small_image(self, at: int) -> Pixels:
        kept = self._images.kept_image(self._rows[at])
        return np.asarray(kept or decode(self._read(at)).reduced())

    def _decode(self, at: int) -> Pixels:
        return np.asarray(decode(self._read(at), MAX_SIDE).reduced(MAX_SIDE))


def _key(first: str, second: str) -> str:
    return sha256((first + second).encode())
