"""ilfb scan: find the suspect samples of a labelled set."""

from collections.abc import Sequence
from pathlib import Path

from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.samples import Samples
from cleanlab_lite.pipeline.classes import require_labels
from cleanlab_lite.pipeline.label_scoring import Scorer, make_scorer
from cleanlab_lite.pipeline.prepare import prepare_data
from cleanlab_lite.pipeline.prepared import FeatureData
from cleanlab_lite.pipeline.publish import publish
from cleanlab_lite.pipeline.rescan import carry_decisions
from cleanlab_lite.pipeline.rounds import count_folds
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.decisions.sources import check_files
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors


def run_scan(run: Run, decisions: Sequence[Path] | None = None) -> Result:
    check_files(decisions, run.out)
    samples = read_labelled(run)
    with run.exclusive():
        return finish_scan(prepare_scan(samples, run), run, decisions)


@pillow_settings()
@explain_device_errors()
def read_labelled(run: Run) -> Samples:
    runtime = choose_runtime(run.model)
    samples = read_samples(run.source, run.out, run.progress, images=run.model.needs_images)
    run.progress.note(runtime.description)
    run.announce_replacement()
    require_labels(samples)
    return samples


@pillow_settings()
@explain_device_errors()
def prepare_scan(samples: Samples, run: Run) -> Scorer:
    """All that does not depend on decisions. `ilfb review` keeps it between rescores."""
    return make_scorer(prepare_data(samples, run), run)


@pillow_settings()
@explain_device_errors()
def finish_scan(scorer: Scorer, run: Run, given: Sequence[Path] | None) -> Result:
    data = scorer.data
    decided = carry_decisions(data.index, run, given)
    decisions = decided.matched.decisions
    before = scorer.score({}) if decisions and isinstance(data, FeatureData) else None
    settings = {"folds": count_folds(data, run.selection)}
    return publish("scan", run, data, decided, scorer.score(decisions), before, settings)
