"""ilfb scan: find the suspect samples of a labelled set."""

import time
from dataclasses import asdict
from pathlib import Path

from cleanlab_lite.data.images import Images
from cleanlab_lite.data.manifest import Needs
from cleanlab_lite.data.read import read_samples
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import Network, Selection, Source
from cleanlab_lite.storage import claim_output
from cleanlab_lite.vision.runtime import enough_memory
from cleanlab_lite.workflows.judge import count_folds, judge_labels, require_classes
from cleanlab_lite.workflows.look import look_at_embeddings, look_at_images, open_network
from cleanlab_lite.workflows.publish import publish
from cleanlab_lite.workflows.result import Result


@enough_memory()
def run_scan(
    source: Source,
    out: Path,
    network: Network,
    selection: Selection,
    embeddings: Path | None,
    progress: Progress,
) -> Result:
    started = time.monotonic()
    samples = read_samples(source, Needs(images=embeddings is None), out)
    require_classes(samples.labels, samples.splits)
    if embeddings:
        claim_output(out)
        look = look_at_embeddings(samples, embeddings, network, selection.seed, progress)
    else:
        embedder = open_network(network, progress)
        claim_output(out)
        look = look_at_images(Images(samples, progress), embedder, network, selection.seed)
    verdict = judge_labels(look, network, selection, out, progress)
    settings = source.record() | look.record(network) | asdict(selection)
    settings["folds"] = count_folds(look, selection)
    return publish("scan", look, verdict, settings, out, started, progress)
