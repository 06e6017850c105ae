"""`ilfb` and `rlvi` around a model that the caller supplies."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from cleanlab_lite import selection
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection import ilfb, rlvi

VALUES = np.concatenate([np.linspace(-1, 1, 60), np.linspace(19, 21, 40)])


def mean(weights):
    return np.average(VALUES, weights=weights)


def loss(centre):
    return -norm.logpdf(VALUES, centre)


def test_ilfb_keeps_the_majority_and_records_each_round():
    found = ilfb(mean, loss, 100, keep=0.6, rounds=3)
    assert found.model == pytest.approx(0)
    assert found.weights.tolist() == found.inlier_prob.tolist() == [1] * 60 + [0] * 40
    assert found.noise_rate == pytest.approx(0.4)
    assert [(r.rule, r.kept) for r in found.rounds] == [("start", 1)] + [("ilfb", 0.6)] * 3


def test_rlvi_infers_the_noise_rate():
    found = rlvi(mean, loss, 100, log_q=-np.log(1000), model=1.0)
    assert found.model == pytest.approx(0, abs=1e-6)
    assert found.noise_rate == pytest.approx(0.4, abs=0.005)
    assert found.rounds[-1].noise_rate == pytest.approx(found.noise_rate)
    assert_allclose(found.inlier_prob, VALUES < 10, atol=0.01)


@pytest.mark.parametrize(
    "start", [{"model": 18.0}, {"trusted": [70, 71]}, {"trusted": VALUES > 20}]
)
def test_a_start_leads_to_the_minority(start):
    assert ilfb(mean, loss, 100, keep=0.4, **start).model == pytest.approx(20)
    assert rlvi(mean, loss, 100, log_q=-7, **start).model == pytest.approx(20, abs=1e-3)


def test_a_given_model_is_not_refitted_before_it_is_measured():
    totals = []
    ilfb(lambda w: totals.append(w.sum()) or mean(w), loss, 100, keep=0.3, rounds=2, model=0.0)
    assert totals == [30, 30]


def test_labels_of_any_kind_split_the_share():
    for labels in (np.where(VALUES < 10, "near", "far"), np.where(VALUES < 10, -1, 1)):
        weights = ilfb(mean, loss, 100, keep=0.5, labels=labels).weights
        assert (weights[:60].sum(), weights[60:].sum()) == (30, 20)


@pytest.mark.parametrize("seed", range(5))
def test_each_round_lowers_what_its_method_minimises(seed):
    values = np.random.default_rng(seed).standard_t(2, size=200) + np.repeat([0, 4], [130, 70])

    def fit(weights):
        return np.average(values, weights=weights)

    def nll(centre):
        return -norm.logpdf(values, centre)

    trimmed = [record.loss for record in ilfb(fit, nll, 200, keep=0.5).rounds]
    assert np.diff(trimmed).max() < 1e-12
    runs = [rlvi(fit, nll, 200, log_q=-3, rounds=rounds) for rounds in range(1, 6)]
    mixture = [
        np.log((1 - run.noise_rate) * np.exp(-nll(run.model)) + run.noise_rate * np.exp(-3)).sum()
        for run in runs
    ]
    assert np.diff(mixture).min() > 0


@pytest.mark.parametrize("seed", range(5))
def test_without_noise_ilfb_converges_linearly_to_the_exact_regression(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 10))
    y = np.where(np.arange(1000) < 600, X[:, 0], X[:, 1])
    errors = []

    def fit(weights):
        coef = np.linalg.lstsq(X[weights > 0], y[weights > 0])[0]
        errors.append(np.linalg.norm(coef - np.eye(10)[0]))
        return coef

    ilfb(fit, lambda coef: (y - X @ coef) ** 2, 1000, keep=0.55, rounds=20)
    assert errors[0] > 0.45
    assert errors[-1] < 1e-12
    # On a log plot, the error stays under a falling straight line.
    assert np.all(np.array(errors) <= errors[0] * 0.75 ** np.arange(21))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"keep": keep}, "keep is") for keep in (0, -0.1, 1.01, np.nan, "half", None, True)],
        ({"rounds": 0}, "rounds must"),
        ({"rounds": 1.5}, "rounds must"),
        ({"labels": [0, 1]}, "one label a sample"),
        ({"trusted": [100]}, "row numbers below 100"),
        ({"trusted": [0.5]}, "row numbers below 100"),
        ({"trusted": []}, "row numbers below 100"),
        ({"trusted": VALUES > 99}, "picks no sample"),
        ({"trusted": [0], "model": 0.0}, "only one"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        ilfb(mean, loss, 100, **{"keep": 0.5, **options})


@pytest.mark.parametrize(
    ("losses", "log_q", "message"),
    [
        (1.0, -3, "one loss for every sample"),
        (np.where(VALUES > 10, np.nan, 1), -3, "nan for sample 60"),
        (np.ones(100), [-3, -3], "log_q must"),
        (np.ones(100), np.nan, "log_q must"),
        (np.ones(100), 0, "Every sample looks like an outlier"),
    ],
)
def test_unusable_likelihoods_are_named(losses, log_q, message):
    with pytest.raises(InputError, match=message):
        rlvi(mean, lambda _: losses, 100, log_q=log_q)


def test_import_loads_neither_torch_nor_scikit_learn():
    code = "import sys, cleanlab_lite.selection; print({'torch', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_resolves_and_others_do_not():
    assert [getattr(selection, name).__name__ for name in selection.__all__] == selection.__all__
    assert not hasattr(selection, "RobustForest")
