import numpy as np
import pytest
from numpy.testing import assert_allclose

from cleanlab_lite.selection.rules import NO_LABEL, inlier_posterior, lowest_loss

SIX = [0.05, 0.1, 0.2, 0.5, 3, 6]


@pytest.mark.parametrize(
    ("losses", "q", "share", "posterior"),
    [
        ([-2, -1.5, -1, 0, 3], 1, 0.710892, [0.947833, 0.916806, 0.869860, 0.710892, 0.109070]),
        (SIX, 0.1, 0.752137, [0.966516, 0.964859, 0.961307, 0.948467, 0.601718, 0.069956]),
        (SIX, 1, 0, [0] * 6),
        ([0.1, 0.2, 0.3, 0.9], 0.5, 1, [1] * 4),
    ],
)
def test_posterior_matches_worked_examples(losses, q, share, posterior):
    found_share, found = inlier_posterior(np.array(losses), np.log(q))
    assert found_share == pytest.approx(share, abs=1e-6)
    assert_allclose(found, posterior, atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_inferred_share_maximises_the_likelihood_and_is_the_mean_posterior(seed):
    rng = np.random.default_rng(seed)
    losses, log_q = rng.normal(0, 3, 50), rng.normal(0, 1, 50)
    share, posterior = inlier_posterior(losses, log_q)
    grid = np.linspace(0, 1, 1001)[:, None]
    likelihood = np.log(grid * np.exp(-losses) + (1 - grid) * np.exp(log_q)).sum(axis=1)
    assert share == pytest.approx(grid[likelihood.argmax(), 0], abs=1e-3)
    assert posterior.mean() == pytest.approx(share)


def test_extreme_losses_give_certain_verdicts():
    share, posterior = inlier_posterior(np.array([-1e9, -1e9, -1e9, np.inf]), 0.0)
    assert share == pytest.approx(0.75)
    assert posterior.tolist() == [1, 1, 1, 0]


def test_lowest_loss_keeps_a_share_of_the_hard_class_too():
    losses = np.array([0.1, 9.0, 0.4, 7.0, 0.2, 8.0, 0.3, 6.0])
    kept = lowest_loss(losses, np.array([0, 1] * 4), 0.5)
    assert np.flatnonzero(kept).tolist() == [0, 3, 4, 7]


def test_lowest_loss_keeps_one_row_of_each_class_and_none_without_a_label():
    kept = lowest_loss(np.array([1.0, 1.0, 5.0, 0.0]), np.array([0, 0, 1, NO_LABEL]), 0.01)
    assert kept.tolist() == [True, False, True, False]


@pytest.mark.parametrize("seed", range(10))
def test_lowest_loss_drops_no_row_that_beats_a_kept_one(seed):
    rng = np.random.default_rng(seed)
    losses, labels, keep = rng.normal(size=200), rng.integers(4, size=200), rng.uniform(0.1, 0.9)
    kept = lowest_loss(losses, labels, keep)
    for label in range(4):
        rows = labels == label
        assert abs(kept[rows].sum() - keep * rows.sum()) <= 0.5
        assert losses[rows & kept].max() < losses[rows & ~kept].min()
