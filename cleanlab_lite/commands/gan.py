"""ilfb gan: say what to keep of an unlabeled corpus."""

from dataclasses import replace

import numpy as np

from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.data.decode import pillow_settings
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.errors import InputError
from cleanlab_lite.pipeline.corpus import match_examples, select_corpus, similarity_vectors
from cleanlab_lite.pipeline.discriminator import GanData, gan_files, make_gan, prepare_pixels
from cleanlab_lite.pipeline.prepare import FeatureData, prepare_data
from cleanlab_lite.pipeline.publish import publish
from cleanlab_lite.pipeline.run import Result, Run
from cleanlab_lite.report.page.render import Cluster
from cleanlab_lite.selection.unlabeled import clusters
from cleanlab_lite.selection.unlabeled.density import HeldOutGaussian
from cleanlab_lite.settings import CorpusConfig, ModelConfig, SelectionConfig, Source
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import explain_out_of_memory
from cleanlab_lite.vision.training.dcgan import IMAGE_SIZES

_MIN_IMAGES = 10
_FOLDS = 5
_SHOWN_PER_CLUSTER = 12


@pillow_settings()
@explain_out_of_memory()
def run_gan(run: Run, corpus: CorpusConfig) -> Result:
    _check_options(run.model, run.selection, corpus)
    samples = read_samples(run.source, run.out, labels=False, images=run.model.embeddings is None)
    if len(samples) < _MIN_IMAGES:
        raise InputError(f"{run.source.data} has too few images. Give {_MIN_IMAGES} at least.")
    like = read_samples(Source(corpus.like), run.out, labels=False) if corpus.like else None
    examples = Images(like, run.progress).decoded() if like else None
    frozen = replace(run, model=replace(run.model, tune="head"))
    uses_gan = corpus.scorer == "discriminator"
    data = prepare_pixels(samples, run) if uses_gan else prepare_data(samples, frozen)
    assert isinstance(data, GanData | FeatureData)

    readable, vectors = data.index.readable, similarity_vectors(data, examples)
    own, sample = vectors[: len(readable)], np.arange(len(readable))[: clusters.SAMPLE]
    knn, cosines = nearest(own, sample, clusters.NEIGHBOURS, readable.group_ids, data.runtime)
    known = match_examples(vectors, cosines, data.runtime) if examples else None
    ids, unreachable = clusters.find_clusters(own, run.selection.seed), np.zeros(len(own), bool)

    if isinstance(data, GanData):
        gan = make_gan(data, run, corpus.steps, known)
        scores, files = select_corpus(gan, unreachable, known, run), gan_files(gan)
    else:
        unreachable = unreachable if known is None else clusters.unreachable_rows(knn, known[:, 0])
        density = HeldOutGaussian(own, readable.folds(_FOLDS), unreachable)
        scores, files = select_corpus(density, unreachable, known, run), {}
        if not examples and (share := clusters.separate_group_share(ids, knn, ~scores.suspect)):
            scores = replace(scores, warnings=[_ambiguous(share)])

    shown = _page_clusters(ids, readable.rows, scores.suspect)
    return publish("gan", run, data, scores, corpus.record(), shown, files)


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


def _ambiguous(share: float) -> str:
    larger = max(share, 1 - share)
    return (
        f"The corpus is ambiguous: it falls into two distinct groups, of {larger:.0%} and "
        f"{1 - larger:.0%}. Check the clusters in report.html. If only one group is wanted, "
        "give a few of its images with --like."
    )


def _page_clusters(numbers: Ints, rows: Ints, rejected: Mask) -> list[Cluster]:
    """The clusters for the review page, with the most rejected first."""
    members = sorted((numbers == n for n in np.unique(numbers)), key=lambda m: -rejected[m].mean())
    return [Cluster(rows[own].tolist(), rows[own][:_SHOWN_PER_CLUSTER].tolist()) for own in members]
