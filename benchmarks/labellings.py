"""Labellings of every source at several sizes, and a quick way to score one.

Each source is read, embedded and searched for duplicates once. A labelling is some of its rows with
other labels, which go through the scan's own scorer.
"""

import os
import pickle
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from multiprocessing import get_context
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import class_labels
from cleanlab_lite.commands.full_scan import prepare_scan
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.folds import ReadableRows
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.class_scorer import ClassScorer
from cleanlab_lite.scoring.views.pixel_cnn import SmallNetwork
from cleanlab_lite.scoring.views.probes import ProbeProvider
from cleanlab_lite.scoring.views.provider import Stack
from cleanlab_lite.selection.label_noise.posterior import View
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source
from cleanlab_lite.storage import cache_folder
from sets import DATA, column, load, save

# Sets that share their images are one source, and are left out together.
SOURCES = {"cifar10n": "CIFAR-10", "cifar100n_25": "CIFAR-100", "cifar100": "CIFAR-100"}
SOURCES |= {"fashion_h": "Fashion", "fashion": "Fashion"}
SOURCES |= {n: n for n in ("labelme", "flowers", "aerial", "mnist", "mri", "pets", "roman")}
PEOPLE = {"cifar10n": ("aggre", "random1", "worst")}
PEOPLE |= dict.fromkeys(("cifar100n_25", "cifar100", "labelme", "fashion_h"), ("human",))
FEW_CLASSES = {
    "cifar10n": ("cat dog", "automobile truck ship"),
    "cifar100n_25": ("cup bowl", "rose poppy tulip orchid"),
    "fashion_h": ("sneaker sandal ankle-boot",),
    "fashion": ("shirt t-shirt", "pullover coat dress"),
    "labelme": ("opencountry mountain", "street highway insidecity"),
    "aerial": ("field grass", "industry resident parking"),
    "flowers": ("roses tulips",),
}
"""Classes that are alike. Each group is also a set of its own, of up to 600 rows."""

KINDS = ("people", "a third", "random", "systematic", "clean")
SIZES = (120, 300, 750, 2000)
WORK = cache_folder() / "benchmarks"
"""Holds the heads' and the peers' predictions. Delete it after a change to the heads or rounds."""

_UNEVEN_ROWS = 400
_FEW_CLASSES_ROWS = 600
_MIN_ROWS_PER_CLASS = 4.5
_MAX_ROWS = {"mnist": 3000}
_MAX_PLANTED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Labelling:
    """`rows` of the set `name`, with their `given` labels and the `truth`."""

    name: str
    kind: str
    title: str
    rows: np.ndarray
    given: np.ndarray
    truth: np.ndarray

    @property
    def source(self) -> str:
        return SOURCES[self.name]

    @property
    def wrong(self) -> np.ndarray:
        return self.given != self.truth


@cache
def table_of(name: str) -> pa.Table:
    """With a column `truth`. Rows of unknown or doubtful truth are left out."""
    if name == "mri":
        archive = zipfile.ZipFile(DATA / "mri.zip")
        files = [n for n in archive.namelist() if n.startswith("Training/") and n[-1] != "/"]
        images = [{"bytes": archive.read(each), "path": None} for each in files]
        return pa.table({"image": images, "truth": [each.split("/")[1] for each in files]})
    table = load(name)[: _MAX_ROWS.get(name)]
    if name in ("pets", "roman"):
        good = ~column(table, "wrong") if name == "pets" else column(table, "verdict") == "good"
        table = table.filter(good)
        return table.append_column("truth", table["label"])
    return table


def labellings(names: Sequence[str] = tuple(SOURCES)) -> Iterator[Labelling]:
    for name in names:
        table = table_of(name)
        count, classes = len(table), len(set(column(table, "truth")))
        sizes = [n for n in SIZES if _MIN_ROWS_PER_CLASS * classes <= n < 0.8 * count]
        for size in [*sizes, count, *([_UNEVEN_ROWS] if classes < 50 else [])]:
            yield from _of_size(name, size)
        for group in FEW_CLASSES.get(name, ()):
            yield from _of_size(name, _FEW_CLASSES_ROWS, group.split())


def _of_size(name: str, size: int, only: Sequence[str] = ()) -> Iterator[Labelling]:
    table = table_of(name)
    truth = column(table, "truth")
    classes = np.unique(only or truth)
    numbers = np.searchsorted(classes, truth) % len(classes)

    def draw(kind: str, title: str, labels: Callable[[np.random.Generator], Any]) -> Labelling:
        note = " uneven" if size == _UNEVEN_ROWS else f" of {len(only)} classes" if only else ""
        title = f"{name} {title}, {size:,}{note}"
        rng = np.random.default_rng(zlib.crc32(title.encode()))
        # In an uneven draw, the largest class is 15 times the smallest.
        odds = rng.permutation(np.geomspace(1, 15 if size == _UNEVEN_ROWS else 1, len(classes)))
        rows, given = np.argsort(rng.exponential(size=len(truth)) / odds[numbers]), labels(rng)
        rows = np.sort(rows[np.isin(truth[rows], classes) & np.isin(given[rows], classes)][:size])
        return Labelling(name, kind, title, rows, given[rows], truth[rows])

    def moved(rng: np.random.Generator, rates: Sequence[float], steps: Any) -> np.ndarray:
        chosen = rng.random(len(truth)) < rng.choice(rates)
        return classes[(numbers + chosen * steps) % len(classes)]

    for labels in PEOPLE.get(name, ()):
        given = column(table, labels)
        yield draw("people", labels, lambda _, given=given: given)
        if labels != "aggre" and size <= _MAX_PLANTED_ROWS:
            yield draw(
                "a third",
                f"a third of {labels}",
                lambda rng, given=given: np.where(rng.random(len(truth)) < 1 / 3, given, truth),
            )
    if name == "fashion_h":  # Its other labellings would repeat those of fashion.
        return
    yield draw("clean", "clean", lambda _: truth)
    planted = {
        "random": lambda rng: moved(
            rng, (0.03, 0.1, 0.2, 0.3), rng.integers(1, len(classes), len(truth))
        ),
        "systematic": lambda rng: moved(rng, (0.15, 0.3), 1),
    }
    for kind, prefix in (("random", "sym"), ("systematic", "pair")):
        stored = [each for each in table.column_names if each.startswith(prefix)]
        if stored and size == len(truth):
            yield draw(kind, stored[0], lambda _, labels=stored[0]: column(table, labels))
        elif size <= _MAX_PLANTED_ROWS and (kind == "random" or len(classes) > 2):
            yield draw(kind, kind, planted[kind])


@lru_cache(maxsize=2)
def prepared(name: str) -> tuple[Any, Run]:
    WORK.mkdir(parents=True, exist_ok=True)
    table, path = table_of(name), WORK / f"{name}.{os.getpid()}.parquet"
    source = Source(WORK / f"{name}.parquet")
    if not source.data.exists():
        save(path, table, label=table["truth"]).replace(source.data)
    run = Run(source, WORK / f"unused.{os.getpid()}", ModelConfig(), SelectionConfig())
    return prepare_scan(read_samples(source), run).data, run


def features_of(name: str) -> np.ndarray:
    data = prepared(name)[0]
    return data.features[np.argsort(data.index.readable.rows)]


def scorer_of(case: Labelling, **options: Any) -> tuple[ClassScorer, np.ndarray]:
    """The scorer, and the order that takes its scores back to that of `case.rows`."""
    data, run = prepared(case.name)
    whole, labels = data.index.readable, np.full(len(data.index.samples), None)
    labels[case.rows], kept = case.given.tolist(), np.isin(whole.rows, case.rows)
    readable = ReadableRows(*(np.array(getattr(whole, f.name))[kept] for f in fields(whole)))
    samples = replace(data.index.samples, annotations=class_labels(labels.tolist()))
    index = replace(data.index, samples=samples, readable=readable)
    data = replace(data, index=index, features=data.features[kept])
    run = replace(run, model=replace(run.model, **options))
    return ClassScorer(data, run), np.argsort(readable.rows)


def remembered(key: str, compute: Callable[[], Any]) -> Any:
    path = WORK / f"{key}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def quickly(case: Labelling, variant: str = "", cnn: bool = False) -> ExitStack:
    """While this holds, a view's rounds run once for each `variant`, and no CNN is trained."""

    def view(provider: ProbeProvider, stack: Stack) -> View:
        def compute() -> View:
            found = fit(provider, stack)
            return View(provider.name, found.plain, found.robust)

        return remembered(f"{case.title} {provider.name} {variant}", compute)

    stack, fit = ExitStack(), ProbeProvider.fit
    stack.enter_context(mock.patch.object(ProbeProvider, "fit", view))
    if not cnn:
        stack.enter_context(mock.patch.object(SmallNetwork, "applies", return_value=False))
    return stack


def in_parallel(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """One process for each core, with one thread each."""
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"):
        pool = get_context("spawn").Pool()
    with pool:
        return pool.map(function, items, chunksize=4)
