"""The commands as Python functions. Those that learn load torch when they are called."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cleanlab_lite import settings
from cleanlab_lite.api.options import make, takes
from cleanlab_lite.commands.export import run_export
from cleanlab_lite.commands.gate import GateResult, run_gate
from cleanlab_lite.commands.result import Result
from cleanlab_lite.formats.in_memory import as_file, as_source
from cleanlab_lite.progress import SILENT
from cleanlab_lite.run import Run
from cleanlab_lite.settings import AnyPath, ModelConfig, SelectionConfig, Source, as_paths

Paths = AnyPath | Sequence[AnyPath] | None
_FOR_TRAIN = (settings.CleaningConfig, settings.EvalConfig)


@takes(Source, ModelConfig, SelectionConfig, without=settings.ONLY_FOR_FILTER)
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
    **options
        Those of `ilfb scan --help`, with `_` in place of `-`. `label_column` can be a list, and
        `embeddings` and `pred_probs` can be arrays whose rows are in the order of the data.

    Returns
    -------
    Result
        `to_pandas()` is the report, with one row for each sample.
    """
    from cleanlab_lite.commands.scan import run_scan

    return run_scan(_run(data, Path(out), options), as_paths(decisions))


@takes(Source, *_FOR_TRAIN, ModelConfig, SelectionConfig, without=settings.NOT_FOR_TRAIN)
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
    data, out
        As for `scan`.
    report : path or Result, optional
        An earlier scan to clean by.
    **options
        Those of `ilfb train --help`, with `_` in place of `-`.

    Returns
    -------
    Result
        `to_pandas()` has one row for each sample, with its `trained_as` label and `weight`.
    """
    from cleanlab_lite.commands.train import run_train

    folder = None if report is None else _folder(report)
    cleaning = make(settings.CleaningConfig, options)
    evaluation = make(settings.EvalConfig, options)
    return run_train(_run(data, Path(out), options), folder, cleaning, evaluation)


@takes(Source, settings.CorpusConfig, ModelConfig, SelectionConfig, without=settings.NOT_FOR_FILTER)
def filter_corpus(
    data: Any, out: AnyPath = settings.GAN_OUT, *, decisions: Paths = None, **options: Any
) -> Result:
    """Say what to keep of an unlabeled corpus, as `ilfb filter` does.

    Parameters
    ----------
    data, out
        As for `scan`.
    **options
        Those of `ilfb filter --help`, with `_` in place of `-`.

    Returns
    -------
    Result
        `to_pandas()` is the report, with one row for each image. `selected` marks those to keep.
    """
    from cleanlab_lite.commands.filter import run_filter

    corpus = make(settings.CorpusConfig, options)
    return run_filter(_run(data, Path(out), options), corpus, as_paths(decisions))


def _run(data: Any, out: Path, options: dict[str, Any]) -> Run:
    source = as_source(data, out, make(Source, options, data=Path()))
    arrays = {name: as_file(options.get(name), out, name) for name in ("embeddings", "pred_probs")}
    return Run(source, out, make(ModelConfig, options, **arrays), make(SelectionConfig, options))


@takes(settings.ExportConfig, settings.ExportCleaningConfig)
def export(out: AnyPath | Result, dest: AnyPath, **options: Any) -> dict[str, Any]:
    """Write the cleaned set, as `ilfb export` does.

    Parameters
    ----------
    out : path or Result
        A finished scan.
    dest : path
        A new folder or file.
    **options
        Those of `ilfb export --help`, with `_` in place of `-`.

    Returns
    -------
    dict
        What `ilfb export --json` prints.
    """
    config = make(settings.ExportConfig, options, dest=Path(dest))
    return run_export(_folder(out), config, make(settings.ExportCleaningConfig, options), SILENT)


@takes(settings.GateConfig)
def gate(
    out: AnyPath | Result,
    *,
    max_issues: Mapping[str, int | float | str] | Sequence[str] | None = None,
    **options: Any,
) -> GateResult:
    """Pass or fail a finished scan, as `ilfb gate` does.

    Parameters
    ----------
    out : path or Result
        A finished scan.
    max_issues : dict, optional
        Limits such as `{"blurry": 10, "duplicate": "2%"}`.
    **options
        Those of `ilfb gate --help`, with `_` in place of `-`.

    Returns
    -------
    GateResult
        It has `passed`, `checks` and `warnings`, and is true if the gate passed.
    """
    if isinstance(max_issues, Mapping):
        max_issues = [f"{kind}={limit}" for kind, limit in max_issues.items()]
    return run_gate(_folder(out), make(settings.GateConfig, options, max_issues=max_issues), SILENT)


def _folder(out: AnyPath | Result) -> Path:
    return out.out if isinstance(out, Result) else Path(out)
