"""RLVI for scores that are not likelihoods: a mixture of inliers and higher-scoring outliers."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import inlier_posterior
from cleanlab_lite.selection.scores import INLIER_CUT

# The next four are judgements. Stricter ones miss more junk, and looser ones reject rare kinds.
_BINS = 200  # The histogram's bins.
_SMOOTHING_BINS = 4.0  # The Gaussian kernel's width, which grows for under 1,000 scores.
_MAX_VALLEY_RATIO = 0.45  # A valley is under this share of the lower peak beside it,
_MIN_VALLEY_SIGMAS = 3.5  # and this many standard errors below it.
_Z_95 = 1.645  # The 95th percentile of the standard normal distribution.


def valley(scores: Floats, above: float) -> float | None:
    """The first clear minimum of the scores' density above `above`, or None.

    A long tail has no minimum, and holds rare kinds of good image. Junk forms a second peak.
    """
    counts, edges = np.histogram(scores, _BINS)
    width = _SMOOTHING_BINS * max(1, (1000 / len(scores)) ** 0.3)
    # Scaled so that its variance is about its value, as a count's is.
    density = ndimage.gaussian_filter1d(counts.astype(float), width, mode="constant")
    density *= 2 * np.sqrt(np.pi) * width
    peak = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    clear = (density < _MAX_VALLEY_RATIO * peak) & (
        peak - density > _MIN_VALLEY_SIGMAS * np.sqrt(peak + density)
    )
    dips, count = ndimage.label(clear & (edges[:-1] > above))
    if not count:
        return None
    first = np.flatnonzero(dips == 1)
    return float(edges[first[np.argmin(density[first])]])


def score_posterior(scores: Floats, typical: float) -> tuple[float, Floats]:
    """The share of inliers and each row's posterior. `typical` is a score that inliers have.

    Inliers follow the upper half of a Gaussian, fitted below the valley if there is one. Outliers
    follow the lower half of one fitted beyond it, or else lie evenly above the bulk.
    """
    cut = valley(scores, typical)
    bulk = scores if cut is None else scores[scores < cut]
    centre = np.median(bulk)
    spread = max(float(np.quantile(bulk, 0.95) - centre), 1e-9) / _Z_95
    losses = _half_gaussian_loss(scores - centre, spread)
    if cut is None:
        log_q = np.where(scores > centre + 2 * spread, -np.log(4 * spread), -np.inf)
    else:
        beyond = scores[scores >= cut]
        width = max(float(np.median(beyond) - np.quantile(beyond, 0.05)), 1e-9) / _Z_95
        log_q = -_half_gaussian_loss(np.median(beyond) - scores, width)
    return inlier_posterior(losses, log_q)


@dataclass
class ScorePosterior:
    """RLVI's rule for such scores. `known` rows are inliers, and `unreachable` ones outliers."""

    unreachable: Mask
    known: Ints | None = None
    name: str = "rlvi"

    def posterior(self, scores: Floats) -> tuple[float, Floats]:
        near, posterior = ~self.unreachable, np.zeros(len(scores))
        typical = np.median(scores) if self.known is None else np.quantile(scores[self.known], 0.8)
        share, posterior[near] = score_posterior(scores[near], float(typical))
        return share * float(near.mean()), posterior

    def update(self, output: FitOutput) -> Targets:
        share, posterior = self.posterior(output.losses)
        # Probable outliers get no weight, since many small weights would still pull the fit.
        return Targets(np.where(posterior >= INLIER_CUT, posterior, 0), noise_rate=1 - share)


def _half_gaussian_loss(excess: Floats, spread: float) -> Floats:
    return 0.5 * (np.maximum(excess, 0) / spread) ** 2 + np.log(spread * np.sqrt(2 * np.pi))
