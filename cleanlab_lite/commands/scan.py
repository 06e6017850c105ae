"""ilfb scan: find the suspect samples of a labelled set."""

from collections.abc import Sequence
from pathlib import Path

from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.pipeline.classes import require_labels
from cleanlab_lite.pipeline.label_scoring import Scorer, make_scorer
from cleanlab_lite.pipeline.prepare import prepare_data
from cleanlab_lite.pipeline.publish import match_decisions, publish
from cleanlab_lite.pipeline.rounds import count_folds
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.decisions.matching import DecisionFiles
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors


def run_scan(run: Run, decisions: Sequence[Path] | None = None) -> Result:
    files = DecisionFiles.read(decisions, run.out, run.progress)
    return finish_scan(prepare_scan(run), run, files)


@pillow_settings()
@explain_device_errors()
def prepare_scan(run: Run) -> Scorer:
    """All that does not depend on decisions. `ilfb review` keeps it between rescores."""
    runtime = choose_runtime(run.model)
    samples = read_samples(run.source, run.out, run.progress, images=run.model.needs_images)
    run.progress.note(runtime.description)
    run.announce_replacement()
    require_labels(samples)
    return make_scorer(prepare_data(samples, run), run)


@pillow_settings()
@explain_device_errors()
def finish_scan(scorer: Scorer, run: Run, files: DecisionFiles) -> Result:
    data = scorer.data
    matched = match_decisions(files, data, run)
    scores = scorer.score(matched.decisions)
    return publish("scan", run, data, scores, matched, {"folds": count_folds(data, run.selection)})
