"""ilfb scan: find the suspect samples of a labelled set."""

from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.pipeline.classes import require_classes
from cleanlab_lite.pipeline.label_scoring import count_folds, score_labels
from cleanlab_lite.pipeline.prepare import prepare_data
from cleanlab_lite.pipeline.publish import publish
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.vision.runtime import explain_out_of_memory


@pillow_settings()
@explain_out_of_memory()
def run_scan(run: Run) -> Result:
    samples = read_samples(run.source, run.out, images=run.model.embeddings is None)
    require_classes(samples.labels, samples.splits)
    data = prepare_data(samples, run)
    scores = score_labels(data, run)
    return publish("scan", run, data, scores, {"folds": count_folds(data, run.selection)})
