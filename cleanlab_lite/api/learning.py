"""The commands that run a model. Each keyword argument is the option of the same name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite import settings
from cleanlab_lite.api.options import make, takes
from cleanlab_lite.commands.filter import run_filter
from cleanlab_lite.commands.result import Result
from cleanlab_lite.commands.scan import run_scan
from cleanlab_lite.commands.train import run_train
from cleanlab_lite.formats.in_memory import as_file, as_source
from cleanlab_lite.run import Run
from cleanlab_lite.settings import (
    AnyPath,
    CleaningConfig,
    CorpusConfig,
    EvalConfig,
    ModelConfig,
    SelectionConfig,
    Source,
    as_path,
    as_paths,
)

Paths = AnyPath | Sequence[AnyPath] | None


@takes(Source, ModelConfig, SelectionConfig)
def scan(
    data: Any, out: AnyPath = settings.SCAN_OUT, *, decisions: Paths = None, **options: Any
) -> Result:
    """Find wrong labels, duplicates and poor images in a labelled set, as `ilfb scan` does.

    Parameters
    ----------
    data : path, DataFrame, Table, Dataset, DatasetDict or ImageFolder
        Anything that the command takes. Data in memory is saved in `out`, for review and export.
    out : path
        The folder to write.

    Returns
    -------
    Result
        `to_pandas()` is the report, with one row for each sample.
    """
    return run_scan(_run(data, Path(out), options), as_paths(decisions))


@takes(
    *(Source, CleaningConfig, EvalConfig, ModelConfig, SelectionConfig),
    without=("embeddings", "pred_probs", "folds"),
)
def train(
    data: Any,
    out: AnyPath = settings.TRAIN_OUT,
    *,
    report: AnyPath | Result | None = None,
    **options: Any,
) -> Result:
    """Train a classifier on the cleaned set and save it as a timm model, as `ilfb train` does.

    Parameters
    ----------
    data : path, DataFrame, Table, Dataset, DatasetDict or ImageFolder
        Anything that the command takes. Data in memory is saved in `out`, for review and export.
    out : path
        The folder to write.
    report : path or Result, optional
        An earlier scan to clean by.

    Returns
    -------
    Result
        `to_pandas()` has one row for each sample, with its `trained_as` label and `weight`.
    """
    folder = as_path(report.out if isinstance(report, Result) else report)
    cleaning, evaluation = make(CleaningConfig, options), make(EvalConfig, options)
    return run_train(_run(data, Path(out), options), folder, cleaning, evaluation)


@takes(Source, CorpusConfig, ModelConfig, SelectionConfig, without=settings.NOT_FOR_FILTER)
def filter_corpus(
    data: Any, out: AnyPath = settings.GAN_OUT, *, decisions: Paths = None, **options: Any
) -> Result:
    """Say what to keep of an unlabeled corpus, as `ilfb filter` does.

    Parameters
    ----------
    data : path, DataFrame, Table, Dataset, DatasetDict or ImageFolder
        Anything that the command takes. Data in memory is saved in `out`, for review and export.
    out : path
        The folder to write.

    Returns
    -------
    Result
        `to_pandas()` is the report, with one row for each image. `selected` marks those to keep.
    """
    corpus = make(CorpusConfig, options)
    return run_filter(_run(data, Path(out), options), corpus, as_paths(decisions))


def _run(data: Any, out: Path, options: dict[str, Any]) -> Run:
    source = as_source(data, out, make(Source, options, data=Path()))
    arrays = {name: as_file(options.get(name), out, name) for name in ("embeddings", "pred_probs")}
    return Run(source, out, make(ModelConfig, options, **arrays), make(SelectionConfig, options))
