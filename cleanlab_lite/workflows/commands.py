"""From a command's options, by name, to its workflow. The command line and the API share this.

Settings are checked before torch is imported, so that wrong usage fails at once.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import Cleaning, Evaluation, Network, Scoring, Selection, Source, pick
from cleanlab_lite.workflows.result import Result

Options = Mapping[str, Any]


def scan(options: Options, progress: Progress) -> Result:
    common = _common(options)
    from cleanlab_lite.workflows.scan import run_scan

    return run_scan(*common, _path(options.get("embeddings")), progress)


def train(options: Options, progress: Progress) -> Result:
    common, cleaning, evaluation = (
        _common(options),
        pick(Cleaning, options),
        pick(Evaluation, options),
    )
    from cleanlab_lite.workflows.train import run_train

    return run_train(*common, _path(options["report"]), cleaning, evaluation, progress)


def gan(options: Options, progress: Progress) -> Result:
    common, scoring = _common(options), pick(Scoring, options)
    from cleanlab_lite.workflows.gan import run_gan

    return run_gan(*common, scoring, _path(options["embeddings"]), progress)


def _common(options: Options) -> tuple[Source, Path, Network, Selection]:
    return (
        pick(Source, options),
        Path(options["out"]),
        pick(Network, options),
        pick(Selection, options),
    )


def _path(value: Any) -> Path | None:
    return None if value is None else Path(value)
