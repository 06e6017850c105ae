"""Floors on how well the estimators recover a known truth."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier

from cleanlab_lite.selection import (
    RobustGaussian,
    RobustLinearRegression,
    RobustLogisticRegression,
    RobustPCA,
)

SEEDS = range(20)


def directions(rng, count):
    return np.linalg.qr(rng.normal(size=(10, count)))[0].T


def regression_error(model, bad, noise=0.2, n=1000):
    errors = []
    for rng in map(np.random.default_rng, SEEDS):
        true, other = directions(rng, 2)
        X = rng.normal(size=(n, 10))
        y = np.where(np.arange(n) < bad * n, X @ other, X @ true) + rng.normal(0, noise, n)
        errors.append(np.linalg.norm(model.fit(X, y).coef_ - true))
    return np.median(errors)


def mean_error(model, bad, n=1000):
    errors = []
    for rng in map(np.random.default_rng, SEEDS):
        X = rng.normal(0, 0.15, (n, 10))
        X[: int(bad * n)] += directions(rng, 1)
        errors.append(np.linalg.norm(X.mean(axis=0) if model is None else model.fit(X).location_))
    return np.median(errors)


def pca_angles(model, bad):
    angles = []
    for rng in map(np.random.default_rng, SEEDS):
        true = directions(rng, 1)
        X = rng.normal(0, 3, (1000, 1)) * true + rng.normal(0, 0.5, (1000, 10))
        X[: int(bad * 1000)] = rng.normal(0, 20, (int(bad * 1000), 10))
        angles.append(np.degrees(np.arccos(abs(model.fit(X).components_[0] @ true[0]))))
    return np.array(angles)


def labelled(rng, coef, n, bad):
    X = rng.normal(size=(n, 10))
    true = (X @ coef.T + rng.gumbel(size=(n, len(coef)))).argmax(axis=1)
    wrong = rng.random(n) < bad
    return X, np.where(wrong, (true + rng.integers(1, len(coef), n)) % len(coef), true), wrong


def test_mixed_regression_is_recovered_where_least_squares_fails():
    assert regression_error(RobustLinearRegression(keep=0.55), 0.4) < 0.11
    assert regression_error(RobustLinearRegression(), 0.4) < 0.07
    assert regression_error(LinearRegression(), 0.4) > 0.45


@pytest.mark.parametrize("keep", [None, 0.55])
def test_without_noise_the_dominant_regression_is_exact(keep):
    assert regression_error(RobustLinearRegression(keep=keep), 0.4, noise=0) < 1e-9


def test_a_tight_group_of_leverage_points_does_not_tilt_the_line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X @ [1, 2, 3] + 4 + rng.normal(0, 0.2, 500)
    X[:150] += 6
    y[:150] = rng.normal(-20, 1, 150)
    model = RobustLinearRegression().fit(X, y)
    assert [*model.coef_, model.intercept_] == pytest.approx([1, 2, 3, 4], abs=0.05)
    assert model.noise_rate_ == pytest.approx(0.3, abs=0.02)


def test_one_wild_target_does_not_condemn_a_noisy_data_set():
    for rng in map(np.random.default_rng, range(5)):
        X = rng.normal(size=(1000, 10))
        y = X[:, 0] + rng.normal(0, 3, 1000)
        y[0] = 60
        model = RobustLinearRegression().fit(X, y)
        assert model.inlier_prob_[0] < 0.01
        assert np.mean(model.inlier_prob_ < 0.5) < 0.03


def test_dominant_mean_is_recovered_where_the_plain_mean_fails():
    assert mean_error(RobustGaussian(keep=0.55), 0.4) < 0.045
    assert mean_error(RobustGaussian(), 0.4) < 0.04
    assert mean_error(None, 0.4) > 0.35


def test_covariance_and_outliers_are_recovered():
    rng = np.random.default_rng(0)
    covariance = np.array([[4, 1.5, 0], [1.5, 1, 0], [0, 0, 0.25]])
    X = rng.multivariate_normal([1, 2, 3], covariance, 4000)
    X[:1200] = rng.uniform(-30, 30, (1200, 3))
    model = RobustGaussian().fit(X)
    assert model.covariance_ == pytest.approx(covariance, abs=0.2)
    assert model.noise_rate_ == pytest.approx(0.3, abs=0.01)
    assert np.mean((model.inlier_prob_ < 0.5) == (np.arange(4000) < 1200)) > 0.99


@pytest.mark.parametrize("keep", [None, 0.75])
def test_pca_finds_the_direction_despite_gross_outliers(keep):
    assert pca_angles(RobustPCA(1, keep=keep), 0.2).max() < 3
    assert np.median(pca_angles(PCA(1), 0.2)) > 30


@pytest.mark.parametrize(("noise", "n"), [(0.2, 1000), (3, 1000), (0.2, 60)])
def test_regression_on_clean_data_is_as_good_as_least_squares(noise, n):
    plain = regression_error(LinearRegression(), 0, noise, n)
    assert regression_error(RobustLinearRegression(), 0, noise, n) < 1.15 * plain


@pytest.mark.parametrize("n", [1000, 60])
def test_mean_of_clean_data_is_as_good_as_the_plain_mean(n):
    assert mean_error(RobustGaussian(), 0, n) < 1.15 * mean_error(None, 0, n)


def test_pca_of_clean_data_is_as_good_as_plain_pca():
    assert np.median(pca_angles(RobustPCA(1), 0)) < 1.15 * np.median(pca_angles(PCA(1), 0))


def test_classifier_on_clean_labels_is_as_good_as_logistic_regression():
    errors = []
    for rng in map(np.random.default_rng, range(10)):
        coef = 4 * directions(rng, 2)
        X, y, _ = labelled(rng, coef, 1000, 0)
        models = RobustLogisticRegression(), LogisticRegression()
        errors.append([np.linalg.norm(m.fit(X, y).coef_ - (coef[1] - coef[0])) for m in models])
    robust, plain = np.median(errors, axis=0)
    assert robust < 1.15 * plain


def test_classifier_finds_the_wrong_labels():
    rng = np.random.default_rng(0)
    coef = 6 * directions(rng, 4)
    X, y, wrong = labelled(rng, coef, 3000, 0.3)
    model = RobustLogisticRegression().fit(X, y)
    assert model.noise_rate_ == pytest.approx(0.3, abs=0.04)
    assert np.mean((model.inlier_prob_ < 0.5) == wrong) > 0.88
    true = coef - coef.mean(axis=0)
    plain = LogisticRegression().fit(X, y)
    assert np.linalg.norm(model.coef_ - true) < 0.5 * np.linalg.norm(plain.coef_ - true)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(2))
def test_stream_follows_each_batch_and_beats_sgd(n_classes, seed):
    rng = np.random.default_rng(seed)
    coef = 4 * directions(rng, n_classes)
    model, sgd = RobustLogisticRegression(), SGDClassifier("log_loss", random_state=seed)
    rates = []
    for bad in rng.uniform(0, 0.4, 50):
        X, y, wrong = labelled(rng, coef, 200, bad)
        model.partial_fit(X, y, classes=np.arange(n_classes))
        sgd.partial_fit(X, y, classes=np.arange(n_classes))
        rates.append((model.noise_rate_, wrong.mean()))
    estimated, true = np.transpose(rates[10:])
    assert np.corrcoef(estimated, true)[0, 1] > 0.95
    assert np.abs(estimated - true).mean() < 0.05
    X, y, _ = labelled(rng, coef, 10_000, 0)
    assert model.score(X, y) > sgd.score(X, y)
    assert model.score(X, y) > np.mean((X @ coef.T).argmax(axis=1) == y) - 0.01


def test_stream_with_a_fixed_share_drops_that_share_and_learns():
    rng = np.random.default_rng(0)
    coef = 4 * directions(rng, 2)
    model = RobustLogisticRegression(keep=0.7)
    for _ in range(20):
        model.partial_fit(*labelled(rng, coef, 200, 0.2)[:2], classes=[0, 1])
    assert model.noise_rate_ == pytest.approx(0.3, abs=0.01)
    assert model.score(*labelled(rng, coef, 5000, 0)[:2]) > 0.85


def test_a_batch_of_flipped_labels_leaves_the_model_alone():
    rng = np.random.default_rng(0)
    coef = 4 * directions(rng, 2)
    model = RobustLogisticRegression().fit(*labelled(rng, coef, 500, 0)[:2])
    before = model.coef_.copy()
    model.partial_fit(*labelled(rng, coef, 200, 1)[:2])
    assert np.array_equal(model.coef_, before)
    assert model.noise_rate_ > 0.8
