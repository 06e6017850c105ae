"""ilfb gan: say what to keep of an unlabeled corpus."""

import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.data import mapped
from cleanlab_lite.data.images import Images
from cleanlab_lite.data.manifest import Needs
from cleanlab_lite.data.read import read_samples
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.page.render import Cluster
from cleanlab_lite.selection import groups
from cleanlab_lite.selection.density import HeldOutGaussian
from cleanlab_lite.selection.loop import Learner, Stage, Targets
from cleanlab_lite.selection.mixture import INLIER_CUT, ScorePosterior
from cleanlab_lite.selection.rules import LowestLoss
from cleanlab_lite.selection.verdict import Verdict
from cleanlab_lite.settings import Network, Scoring, Selection, Source
from cleanlab_lite.vision.dcgan import Gan
from cleanlab_lite.vision.neighbours import nearest
from cleanlab_lite.vision.runtime import enough_memory
from cleanlab_lite.workflows import scorers
from cleanlab_lite.workflows.look import Look
from cleanlab_lite.workflows.publish import publish
from cleanlab_lite.workflows.result import Result
from cleanlab_lite.workflows.rounds import OPENING_ROUNDS, count_rounds, run_aloud

_FEWEST_IMAGES = 10
_FOLDS = 5
_STAND_INS = 5
_EXAMPLES = 12


@enough_memory()
def run_gan(
    source: Source,
    out: Path,
    network: Network,
    selection: Selection,
    scoring: Scoring,
    embeddings: Path | None,
    progress: Progress,
) -> Result:
    started = time.monotonic()
    scorers.check_options(network, selection, scoring, embeddings)
    samples = read_samples(source, Needs(labels=False, images=embeddings is None), out)
    if len(samples) < _FEWEST_IMAGES:
        raise InputError(
            f"{source.data} has too few images to tell what is typical. "
            f"Give {_FEWEST_IMAGES} at least."
        )
    likes = None
    if scoring.like:
        likes = Images(read_samples(Source(scoring.like), Needs(labels=False), out), progress)
    look, vectors = scorers.look_at_corpus(
        samples, likes, out, network, scoring, embeddings, selection.seed, progress
    )
    cohort = look.survey.cohort
    vectors = mapped.unit_rows(vectors)
    corpus, sample = vectors[: len(cohort)], np.arange(len(cohort))[: groups.SAMPLE]
    neighbours, cosines = nearest(corpus, sample, groups.NEIGHBOURS, cohort.kin, look.runtime)
    known = _stand_ins(vectors, cosines, look) if likes else None

    learner: Learner
    remote = np.zeros(len(cohort), dtype=bool)
    if scoring.scorer == "discriminator":
        learner = scorers.prepare_gan(look, selection, scoring, known, out, progress)
    else:
        remote = remote if known is None else groups.out_of_reach(neighbours, known[:, 0])
        learner = HeldOutGaussian(corpus, cohort.folds(_FOLDS), remote)
    verdict = _select(learner, remote, known, selection, progress)

    numbers = groups.find_clusters(corpus, selection.seed)
    if not likes and scoring.scorer == "features":
        rival = groups.rival_share(numbers, neighbours, ~verdict.suspect)
        verdict = replace(verdict, warnings=[_ambiguous(rival)] if rival else [])
    clusters = _clusters(numbers, cohort.rows, verdict.suspect)
    settings = source.record() | look.record(network) | asdict(selection) | scoring.record()
    files = scorers.gan_files(learner) if isinstance(learner, Gan) else {}
    return publish("gan", look, verdict, settings, out, started, progress, clusters, files)


def _stand_ins(vectors: Floats, cosines: Floats, look: Look) -> Ints:
    """The corpus rows nearest to each known-good image. Those come last in `vectors`."""
    every = np.arange(len(vectors))
    corpus, likes = np.split(every, [len(look.survey.cohort)])
    rows, closeness = nearest(vectors, corpus, _STAND_INS, every, look.runtime, of=likes)
    return rows[groups.at_home(closeness[:, 0], cosines[rows[:, 0], -1])]


def _select(
    learner: Learner, remote: Mask, known: Ints | None, selection: Selection, progress: Progress
) -> Verdict:
    count = len(remote)
    start = np.ones(count) if known is None else np.isin(np.arange(count), known).astype(float)
    infer = ScorePosterior(remote, None if known is None else known[:, 0])
    if selection.keep is None:
        opening = Stage(LowestLoss(0.5 * (1 - remote.mean())), OPENING_ROUNDS)
        stages = [opening, Stage(infer, count_rounds(selection))]
    else:
        stages = [Stage(LowestLoss(selection.keep), count_rounds(selection))]
    outcome = run_aloud(learner, Targets(start), stages, progress, whole=count)
    share, inlier_prob = infer.posterior(outcome.last.losses)
    threshold = INLIER_CUT if selection.keep is None else None
    rejected = stages[-1].rule.update(outcome.last).weights == 0
    losses = outcome.last.losses
    return Verdict(losses, inlier_prob, rejected, rejected, 1 - share, threshold, outcome.rounds)


def _ambiguous(share: float) -> str:
    larger = max(share, 1 - share)
    return (
        f"The corpus is ambiguous: it falls into two distinct groups, of {larger:.0%} and "
        f"{1 - larger:.0%}. Check the clusters in report.html. If only one group is wanted, "
        "give a few of its images with --like."
    )


def _clusters(numbers: Ints, rows: Ints, rejected: Mask) -> list[Cluster]:
    """Those that lost most come first."""
    members = sorted((numbers == n for n in np.unique(numbers)), key=lambda m: -rejected[m].mean())
    return [Cluster(rows[own].tolist(), rows[own][:_EXAMPLES].tolist()) for own in members]
