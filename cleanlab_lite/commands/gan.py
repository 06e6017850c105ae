"""ilfb filter, also called gan: say what to keep of an unlabeled corpus."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.data.samples import NO_SPLITS, Samples
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.corpus import (
    cluster_corpus,
    find_remote,
    learn_from,
    match_examples,
    on_training_rows,
    select_corpus,
    similarity_vectors,
)
from cleanlab_lite.pipeline.corpus_warnings import (
    ambiguous_groups,
    clusters_without_examples,
)
from cleanlab_lite.pipeline.discriminator import GanData, gan_files, make_gan, prepare_pixels
from cleanlab_lite.pipeline.feedback import Feedback
from cleanlab_lite.pipeline.prepare import prepare_data
from cleanlab_lite.pipeline.prepared import FeatureData
from cleanlab_lite.pipeline.publish import publish
from cleanlab_lite.pipeline.rescan import carry_decisions
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.decisions.sources import check_files
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.selection.unlabeled import clusters
from cleanlab_lite.selection.unlabeled.density import HeldOutGaussian
from cleanlab_lite.selection.unlabeled.mixture import INLIER_CUT
from cleanlab_lite.settings import CorpusConfig, ModelConfig, SelectionConfig, Source
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors
from cleanlab_lite.vision.training.dcgan import IMAGE_SIZES

_MIN_IMAGES = 10
_FOLDS = 5


@pillow_settings()
@explain_device_errors()
def run_gan(run: Run, corpus: CorpusConfig, decisions: Sequence[Path] | None = None) -> Result:
    check_files(decisions, run.out)
    _check_options(run.model, run.selection, corpus)
    runtime = choose_runtime(run.model)
    samples = read_samples(
        run.source, run.out, run.progress, labels=False, images=run.model.needs_images
    )
    run.progress.note(runtime.description)
    run.announce_replacement()
    if len(samples) < _MIN_IMAGES:
        raise InputError(f"{run.source.data} has too few images. Give {_MIN_IMAGES} at least.")
    with run.exclusive():
        return _filter(samples, run, corpus, decisions)


def _filter(
    samples: Samples, run: Run, corpus: CorpusConfig, given: Sequence[Path] | None
) -> Result:
    good = Source(corpus.like, split_column=NO_SPLITS) if corpus.like else None
    like = read_samples(good, run.out, labels=False) if good else None
    examples = Images(like, run.progress).decoded() if like else None
    frozen = replace(run, model=replace(run.model, tune="head"))
    uses_gan = corpus.scorer == "discriminator"
    data = prepare_pixels(samples, run) if uses_gan else prepare_data(samples, frozen)
    assert isinstance(data, GanData | FeatureData)
    decided = carry_decisions(data.index, run, given)
    matched = decided.matched
    feedback = Feedback.of(data.index, matched.decisions)

    readable, vectors = data.index.readable, similarity_vectors(data, examples)
    own, sample = vectors[: len(readable)], np.arange(len(readable))[: clusters.SAMPLE]
    knn, cosines = nearest(own, sample, clusters.NEIGHBOURS, readable.group_ids, data.runtime)
    known = match_examples(vectors, cosines, data.runtime) if examples else None
    groups, ids = cluster_corpus(own, knn, readable.near_copies, run.selection.seed)

    def by_density(feedback: Feedback) -> SampleScores:
        if known is None:
            remote = find_remote(own, knn, feedback, data)
        else:
            goals = np.r_[known[:, 0], np.flatnonzero(feedback.approved)]
            remote = clusters.unreachable_rows(knn, goals).astype(float)
        density = HeldOutGaussian(own, readable.folds(_FOLDS), 1 - remote < INLIER_CUT)
        scores = learn_from(feedback, select_corpus(density, remote, known, feedback, run), own)
        if examples:
            return replace(
                scores, warnings=clusters_without_examples(ids, scores.suspect, feedback)
            )
        return replace(scores, warnings=ambiguous_groups(groups, scores, feedback))

    if isinstance(data, GanData):
        gan = make_gan(data, run, corpus.steps, known, matched.decisions)
        learner = on_training_rows(gan, data.index)
        before, scores = None, select_corpus(learner, np.zeros(len(own)), known, feedback, run)
        files = gan_files(gan)
    else:
        before = by_density(Feedback.of(data.index, {})) if matched.decisions else None
        scores, files = by_density(feedback), {}

    scores = replace(feedback.settle(scores, data.index.labels), clusters=ids)
    return publish("gan", run, data, decided, scores, before, corpus.record(), files)


def _check_options(model: ModelConfig, selection: SelectionConfig, corpus: CorpusConfig) -> None:
    if model.embeddings and corpus.like:
        raise InputError("--embeddings has no features for the images of --like. Give only one.")
    if corpus.scorer == "features":
        return
    if selection.keep is None:
        raise InputError("--scorer discriminator needs --keep, the share to keep, such as 0.8.")
    if model.embeddings or model.backbone != ModelConfig.backbone:
        raise InputError(
            "--scorer discriminator works on pixels. Leave out --backbone and --embeddings."
        )
    if model.image_size not in (None, *IMAGE_SIZES):
        raise InputError(f"The DCGAN takes an --image-size of 32 or 64, not {model.image_size}.")
