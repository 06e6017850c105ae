"""Fit the noise model by EM. The ranks share the rows, and the sums over rows run on the device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from cleanlab_lite import ranks
from cleanlab_lite.arrays import NUMPY, ArrayBackend, Floats, Ints
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel
from cleanlab_lite.selection.label_noise.products import DenseProducts, Scores, make_products
from cleanlab_lite.selection.label_noise.transition import Cells, Transition, estimate_transition
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL

_FIRST_RATE = 0.2
_STEPS = 12
_STEPS_WITH_DEPENDENCE = 30
_MAX_ROWS = 50_000
_MAX_ROWS_PER_CLASS = 40
_MARGIN_ROWS = 1000
_CELLS_PER_ROW = 4


def estimate_noise(
    log_probs: Sequence[Floats],
    labels: Labels,
    max_dependence: float = 0,
    start: Sequence[float] = (1,),
    backend: ArrayBackend = NUMPY,
) -> NoiseModel:
    """Fit the noise model on the training rows, or on a random sample of them.

    `log_probs` has an array (n, C) for each classifier, and `start` its first logit scale.
    """
    limit = max(_MAX_ROWS, _MAX_ROWS_PER_CLASS * len(labels.names))
    rows = np.flatnonzero(labels.noisy != NO_LABEL)[:limit]
    cells, sample = _cells(log_probs[0], labels, rows), [x[rows[:_MARGIN_ROWS]] for x in log_probs]
    rows, send = rows[ranks.local_slice()], backend.send
    inputs = [send(each[rows].astype(np.float32)) for each in log_probs]
    given, candidates = labels.noisy[rows], labels.candidates[rows]
    products = make_products(given, backend, candidates, cells, bool(max_dependence))
    known = np.flatnonzero(labels.confirmed[rows])
    truths = labels.columns[rows[known], None] == np.arange(log_probs[0].shape[1])
    known, truths = send(known), send(truths.astype(np.float32))
    own = send(np.arange(len(rows))), send(candidates.column(given))
    noise = NoiseModel(Transition.even(cells, _FIRST_RATE), np.array(start, float), 0.0, backend)
    for _ in range(_STEPS_WITH_DEPENDENCE if max_dependence else _STEPS):
        products.use(noise.transition)
        z = noise.combine(inputs, backend.xp)
        probs = _normalize(noise.exp(z) * send(candidates.sizes))
        posterior = _normalize(probs * noise.likelihood(z, products))
        posterior[known] = truths
        counts, dependence = ranks.total(products.counts(posterior)), 0.0
        if max_dependence:
            counts, dependence = _update_dependence(noise, products, z, own, posterior, counts)
        noise = replace(
            noise,
            transition=estimate_transition(cells, counts, labels.counts),
            logit_scales=update_logit_scales(noise, inputs, sample, probs, posterior),
            instance_dependence=float(np.clip(dependence, 0, max_dependence)),
        )
    return noise


def infer_classes(log_probs: Floats, labels: Labels, backend: ArrayBackend = NUMPY) -> Floats:
    """Fit a noise model to one classifier's `log_probs`, and return the posterior (n, C)."""
    noise = estimate_noise([log_probs], labels, backend=backend)
    return labels.candidates.named(noise.true_classes(noise.combine([log_probs]), labels))


@dataclass
class LabelPosterior:
    """RLVI's rule: refit on each training row's probable true classes, as soft labels.

    A learner that `memorises` would learn its own guesses, and drift further in each round. For
    it, a row counts only as far as its label is believed.
    """

    labels: Labels
    memorises: bool = False
    backend: ArrayBackend = NUMPY
    name: str = "rlvi"

    def update(self, output: FitOutput) -> Targets:
        labels = self.labels
        posterior = infer_classes(output.log_probs, labels, self.backend)
        inlier_prob = posterior[labels.training, labels.columns[labels.training]]
        weights = labels.training.astype(float)
        if self.memorises:
            weights[labels.training] = inlier_prob
        return Targets(weights, posterior, float(1 - inlier_prob.mean()))


def _cells(log_probs: Floats, labels: Labels, rows: Ints) -> Cells:
    """With a shortlist, the cells that pair a row's label with one of its likeliest classes."""
    if labels.candidates.complete:
        return Cells.every(len(labels.names))
    likeliest = np.argsort(log_probs[rows], axis=1)[:, -_CELLS_PER_ROW:]
    true = np.take_along_axis(labels.candidates.classes[rows], likeliest, axis=1)
    return Cells.of(np.c_[true, labels.given[rows]], labels.noisy[rows, None], len(labels.names))


def _normalize(values: Scores) -> Scores:
    return values / values.sum(1)[:, None]


def _totals(backend: ArrayBackend, *values: Scores) -> Floats:
    """The sum of each array, over all ranks."""
    by_row = backend.fetch(backend.xp.stack([each.sum(1) for each in values]))
    return ranks.total(by_row.sum(axis=1, dtype=float))


def update_logit_scales(
    noise: NoiseModel, inputs: list[Scores], sample: list[Floats], probs: Scores, posterior: Scores
) -> Floats:
    """A Newton step on the cross-entropy against the posterior. No scale goes below 0.

    The step is at most half of their sum. One pseudo-row at the decision boundary, with the
    `sample`'s median margin, keeps them finite when classes never overlap.
    """
    scales, backend, rows = noise.logit_scales, noise.backend, np.arange(len(sample[0]))
    second, best = np.argpartition(noise.combine(sample), -2, axis=1)[:, -2:].T
    centred = [each - (each * probs).sum(1)[:, None] for each in inputs]
    slope = -_totals(backend, *(each * posterior for each in centred))
    slope += [np.median(each[rows, best] - each[rows, second]) / 2 for each in sample]
    curvature = np.zeros((len(inputs),) * 2)
    for at, each in enumerate(centred):
        weighted = each * probs
        curvature[at, : at + 1] = _totals(backend, *(weighted * x for x in centred[: at + 1]))
    values, axes = np.linalg.eigh(curvature, "L")
    roots = np.sqrt(np.maximum(values, 1e-6 * abs(values[-1]) + 1e-9))
    factor = roots[:, None] * axes.T
    step = nnls(factor, factor @ scales - axes.T @ slope / roots)[0] - scales
    return np.minimum(scales + step * min(1, scales.sum() / (2 * np.abs(step).sum() + 1e-30)), 1e3)


def _update_dependence(
    noise: NoiseModel,
    products: DenseProducts,
    z: Scores,
    own: tuple[Scores, Scores],
    posterior: Scores,
    counts: Floats,
) -> tuple[Floats, float]:
    """Return the counts corrected for instance dependence, and that after a Newton step.

    `own` indexes each row's label in `z`.
    """
    z, cells = products.floored(z), noise.transition.cells
    tilt = noise.exp(noise.instance_dependence * z)
    total = products.mean_over_labels(tilt)
    mean, square = (products.mean_over_labels(tilt * each) / total for each in (z, z * z))
    slope, curvature = _totals(
        noise.backend, posterior * (z[own][:, None] - mean), posterior * (square - mean * mean)
    )
    rates = counts / (ranks.total(products.outer(posterior / total, tilt)) + 1e-9)
    scale = cells.row_sums(counts) / (cells.row_sums(rates) + 1e-30)
    return rates * scale[cells.true], noise.instance_dependence + slope / max(curvature, 1e-9)
