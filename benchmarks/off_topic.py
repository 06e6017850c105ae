"""Off-topic photos planted in other sets, for `ilfb scan` and `ilfb filter`.

python benchmarks/off_topic.py [--scan-only]

It fits the model's weights, and judges each mix by weights that saw neither of its two sources.
"""

import argparse
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from cleanlab_lite import filter_corpus
from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.selection import off_topic
from cleanlab_lite.selection.off_topic import OFF_TOPIC_CUT, STATISTICS, OffTopicModel
from labellings import SOURCES, features_of, in_parallel, table_of
from sets import column, path_of, print_table, scratch
from sets import features_of as features_in

HOSTS = "flowers aerial pets labelme cifar10n cifar100n_25 fashion mnist mri".split()  # noqa: SIM905
JUNK = ("captions", "scenes", "flowers", "pets", "aerial", "cifar100")
OVERLAPS = {"labelme": ("scenes", "captions"), "cifar10n": ("pets", "captions", "cifar100")}
OVERLAPS |= {"cifar100n_25": ("cifar100", "flowers", "captions")}
"""These show the host's own subjects, so they are no junk there."""

SHARES = {"3%": 0.03, "15%": 0.15, "5% under one label": 0.05}
GOOD = ("no junk", "a rare kind", "a class from elsewhere")
SIZES = (100, 400, 1200)
USED = {True: (1, 2, 3, 4, 5, 6), False: (1, 2, 3, 4)}
"""The STATISTICS that exist with labels, and without."""

_JUNK_WEIGHT = 0.05
_ROWS_FITTED = 200


@dataclass(frozen=True, eq=False)
class Mix:
    """`junk` and `rare` mark the planted rows: those that are off-topic, and those that are not."""

    host: str
    guest: str
    kind: str
    vectors: np.ndarray
    labels: np.ndarray
    junk: np.ndarray
    rare: np.ndarray

    @property
    def sources(self) -> set[str]:
        return {SOURCES.get(name, name) for name in (self.host, self.guest)} - {"", "mixed"}


@cache
def vectors_of(name: str) -> np.ndarray:
    return l2_normalize(features_of(name) if name in SOURCES else features_in(path_of(name), 112))


def mixes() -> Iterator[Mix]:
    for host in HOSTS:
        guests = [each for each in JUNK if each != host and each not in OVERLAPS.get(host, ())]
        plans = [(guest, kind) for guest in (*guests, "mixed") for kind in SHARES]
        plans += [("", kind) for kind in GOOD for _ in SIZES]
        for number, (guest, kind) in enumerate(plans):
            rng = np.random.default_rng([zlib.crc32(host.encode()), number])
            if mix := _mix(host, guest, guests, kind, number + number // 3 * bool(guest), rng):
                yield mix


def _mix(
    host: str, guest: str, guests: list[str], kind: str, turn: int, rng: np.random.Generator
) -> Mix | None:
    """Up to 40% of the host's own labels are wrong too."""
    own, truth = (
        vectors_of(host),
        np.unique(column(table_of(host), "truth"), return_inverse=True)[1],
    )
    classes, rows = truth.max() + 1, rng.permutation(len(truth))
    sizes = [size for size in SIZES if size >= 8 * classes]
    size = min(sizes[turn % len(sizes)], len(rows))
    added, new = own[:0], truth[:0]
    if kind == "a rare kind":  # A few images of one class, under the label of its nearest.
        if classes < 5:
            return None
        centres = l2_normalize(np.eye(classes)[truth].T @ own)
        rare = rng.integers(classes)
        added, rows = own[rows[truth[rows] == rare][: size // 50]], rows[truth[rows] != rare]
        new = np.full(len(added), np.argsort(centres @ centres[rare])[-2])
    rows = rows[:size]
    labels = truth[rows]
    labels = np.where(
        rng.random(len(rows)) < rng.choice([0, 0.1, 0.2, 0.4]), rng.permutation(labels), labels
    )
    if kind == "a class from elsewhere":
        added = rng.permutation(vectors_of(rng.choice(guests)))[: max(size // 25, 6)]
        new = np.full(len(added), classes)
    if guest:
        pool = [rng.permutation(vectors_of(n))[:239] for n in guests if guest in (n, "mixed")]
        added = rng.permutation(np.concatenate(pool))[: round(size / (1 / SHARES[kind] - 1))]
        new = rng.choice(labels[:1] if "one label" in kind else labels, len(added))
    order = rng.permutation(len(rows) + len(added))
    planted, vectors = order >= len(rows), np.r_[own[rows], added][order]
    labels = np.unique(np.r_[labels, new], return_inverse=True)[1][order]
    return Mix(host, guest, kind, vectors, labels, planted & bool(guest), planted & (not guest))


@cache
def model_of(mix: Mix, labelled: bool) -> OffTopicModel:
    count, cosines = len(mix.labels), mix.vectors @ mix.vectors.T
    np.fill_diagonal(cosines, -np.inf)
    neighbours = np.argsort(-cosines, axis=1)[:, : off_topic.NEIGHBOURS]
    every = np.ones(count, bool)
    return OffTopicModel(
        mix.vectors, mix.labels * labelled, every, neighbours, np.arange(count), ~every
    )


def fitter(every: list[Mix], labelled: bool):
    """A function from the sources to leave out to the weights that the rest give.

    The statistics are those of the model's second pass, after a first with the shipped weights.
    """
    shipped, parts = off_topic.WITH_LABELS if labelled else off_topic.WITHOUT_LABELS, {}
    for mix in every:
        model, planted = model_of(mix, labelled), mix.junk | mix.rare
        statistics = model.statistics(model.probably_on_topic(shipped))[:, USED[labelled]]
        rows = planted | (np.cumsum(~planted) <= _ROWS_FITTED)
        own, added = np.sum(rows & ~planted), max(planted.sum(), 1)
        weights = np.where(planted[rows], _JUNK_WEIGHT / added, 1 / own)
        parts[mix] = statistics[rows], mix.junk[rows], weights

    @cache
    def fit(without: frozenset[str]) -> np.ndarray:
        used = [part for mix, part in parts.items() if not mix.sources & without]
        inputs, junk, weights = map(np.concatenate, zip(*used, strict=True))
        head = LogisticRegression(C=1e4, solver="newton-cholesky").fit(inputs, junk, weights)
        found = np.zeros(len(STATISTICS))
        found[list(USED[labelled])] = head.coef_[0]
        found[0] = head.intercept_[0] - logit(np.average(junk, weights=weights))
        return found

    return fit


def filtered(job: tuple[Mix, np.ndarray]) -> np.ndarray:
    mix, weights = job
    with scratch() as out, mock.patch.object(off_topic, "WITHOUT_LABELS", weights):
        rows = pa.table({"row": np.arange(len(mix.labels))})
        return filter_corpus(rows, out, embeddings=mix.vectors).to_pandas().suspect.to_numpy()


def report(title: str, every: list[Mix], marks: list[np.ndarray]) -> None:
    frame = pd.DataFrame(
        {
            "host": mix.host,
            "kind": mix.kind,
            "Planted marked": marked[planted].mean()
            if (planted := mix.junk | mix.rare).any()
            else None,
            "Precision": mix.junk[marked].mean() if marked.any() and mix.guest else None,
            "Own marked": marked[~planted].mean(),
        }
        for mix, marked in zip(every, marks, strict=True)
    )
    for by, rows in (("kind", frame), ("host", frame[frame.kind.isin(SHARES)])):
        means = rows.groupby(by, sort=False).mean(numeric_only=True)
        print_table(f"{title}, by {by}", (by, *means.columns), means.itertuples())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scan-only", action="store_true")
    for labelled in (True,) if parser.parse_args().scan_only else (True, False):
        # With no labels, a class from elsewhere is junk like any other.
        every = [mix for mix in mixes() if labelled or mix.kind != GOOD[2]]
        fit = fitter(every, labelled)
        print_table("The weights from all sources", STATISTICS, [fit(frozenset()).round(2)])
        jobs = [(mix, fit(frozenset(mix.sources))) for mix in every]
        if labelled:
            marks = [model_of(m, True).probabilities(w) >= OFF_TOPIC_CUT for m, w in jobs]
        else:
            marks = in_parallel(filtered, jobs)
        report("scan" if labelled else "filter", every, marks)
