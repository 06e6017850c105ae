"""The estimators keep scikit-learn's conventions, and cope with awkward input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from cleanlab_lite.errors import InputError
from cleanlab_lite.selection import (
    RobustGaussian,
    RobustLinearRegression,
    RobustLogisticRegression,
    RobustPCA,
)

each_estimator = pytest.mark.parametrize(
    "estimator", [RobustLinearRegression, RobustGaussian, RobustPCA, RobustLogisticRegression]
)
each_method = pytest.mark.parametrize("keep", [None, 0.8])
N = 1000
BAD = np.arange(N) < 0.2 * N


def corrupted(estimator, seed=0):
    """Data of the estimator's kind, in which the `BAD` rows are outliers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, 4))
    y = X @ [1, 2, 3, 4] + rng.normal(0, 0.1, N)
    if estimator is RobustLogisticRegression:
        return X + 0.25 * np.sign(y)[:, None], ((y > 0) ^ BAD).astype(int)
    if estimator is RobustLinearRegression:
        return X, y + BAD * rng.uniform(10, 50, N)
    return X + BAD[:, None] * rng.uniform(10, 50, (N, 4)), y


def finds_the_bad_rows(model):
    return np.mean((model.inlier_prob_ < 0.5) == BAD) > 0.97


@pytest.mark.filterwarnings("ignore:.*too few")
@each_estimator
@each_method
def test_passes_scikit_learns_checks(estimator, keep):
    check_estimator(estimator(keep=keep), on_skip=None)


@each_estimator
@each_method
def test_finds_outliers_in_a_pipeline(estimator, keep):
    model = make_pipeline(StandardScaler(), estimator(keep=keep)).fit(*corrupted(estimator))[-1]
    assert finds_the_bad_rows(model)
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.03)


def test_keeping_everything_matches_the_plain_estimators():
    X, y = corrupted(RobustLinearRegression)
    for intercept in (True, False):
        ours = RobustLinearRegression(keep=1, fit_intercept=intercept).fit(X, y)
        assert_allclose(
            ours.predict(X), LinearRegression(fit_intercept=intercept).fit(X, y).predict(X)
        )
    assert_allclose(RobustGaussian(keep=1).fit(X).covariance_, np.cov(X.T, bias=True))
    ours, plain = RobustPCA(2, keep=1).fit(X), PCA(2).fit(X)
    assert_allclose(ours.transform(X), plain.transform(X))
    assert_allclose(ours.inverse_transform(X[:, :2]), plain.inverse_transform(X[:, :2]))
    assert_allclose(ours.explained_variance_, plain.explained_variance_)
    for labels in (y > 0, np.digitize(y, [-3, 3])):
        ours = RobustLogisticRegression(keep=1, C=0.3).fit(X, labels)
        plain = LogisticRegression(C=0.3, tol=1e-8).fit(X, labels)
        assert_allclose(ours.predict_proba(X), plain.predict_proba(X), atol=1e-3)


@each_estimator
@pytest.mark.parametrize("seed", range(3))
def test_row_order_does_not_matter(estimator, seed):
    X, y = corrupted(estimator, seed)
    order = np.random.default_rng(seed).permutation(N)
    shuffled = estimator().fit(X[order], y[order])
    assert_allclose(shuffled.inlier_prob_, estimator().fit(X, y).inlier_prob_[order], atol=1e-3)


@pytest.mark.parametrize("estimator", [RobustLinearRegression, RobustGaussian])
@pytest.mark.parametrize("seed", range(3))
def test_units_and_origin_do_not_matter(estimator, seed):
    X, y = corrupted(estimator, seed)
    units = 10 ** np.random.default_rng(seed).uniform(-8, 8, 4)
    moved = estimator().fit((X + 1000) * units, 1e-7 * (y + 1000))
    assert_allclose(moved.inlier_prob_, estimator().fit(X, y).inlier_prob_, atol=1e-3)


@each_estimator
@each_method
def test_constant_and_repeated_columns_do_no_harm(estimator, keep):
    X, y = corrupted(estimator)
    singular = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2], np.full(N, 0.7)])
    assert finds_the_bad_rows(estimator(keep=keep).fit(singular, y))


@pytest.mark.parametrize("estimator", [RobustLinearRegression, RobustGaussian, RobustPCA])
def test_one_enormous_value_does_not_hide_the_other_outliers(estimator):
    X, y = corrupted(estimator)
    X[0, 0] = y[0] = 1e12
    assert finds_the_bad_rows(estimator().fit(X, y))


@pytest.mark.parametrize("estimator", [RobustLinearRegression, RobustGaussian, RobustPCA])
def test_identical_samples_are_all_inliers(estimator):
    assert estimator().fit(np.full((40, 3), 0.1), np.full(40, 0.1)).noise_rate_ == 0


@each_method
def test_regression_with_fewer_samples_than_features_warns_and_interpolates(keep):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 20)), rng.normal(size=8)
    with pytest.warns(UserWarning, match="8 samples are too few"):
        model = RobustLinearRegression(keep=keep).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert model.noise_rate_ == 0


@pytest.mark.parametrize("model", [RobustGaussian(), RobustPCA(2)], ids=repr)
def test_clouds_with_fewer_samples_than_features_still_shed_outliers(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 200))
    assert model.fit(X).noise_rate_ == 0
    X[:10] *= 10
    assert np.flatnonzero(model.fit(X).inlier_prob_ < 0.5).tolist() == list(range(10))


def test_classifier_with_fewer_samples_than_features_fits_its_labels():
    X, y = np.random.default_rng(0).normal(size=(20, 100)), np.arange(20) % 2
    model = RobustLogisticRegression().fit(X, y)
    assert (model.score(X, y), model.noise_rate_) == (1, 0)


@each_estimator
def test_nan_is_refused(estimator):
    X, y = corrupted(estimator)
    X[5, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        estimator().fit(X, y)


@each_estimator
@pytest.mark.parametrize("keep", [0, -1, 1.5, np.nan, "most"])
def test_keep_must_be_a_share(estimator, keep):
    with pytest.raises(InputError, match=r"share in \(0, 1\]"):
        estimator(keep=keep).fit(*corrupted(estimator))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RobustPCA(5), "from 1 to 4"),
        (RobustPCA(0.9), "from 1 to 4"),
        (RobustLogisticRegression(C=0), "above 0"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*corrupted(RobustLogisticRegression))


def test_stream_needs_its_classes_once_and_holds_to_them():
    X, y = corrupted(RobustLogisticRegression)
    model = RobustLogisticRegression()
    with pytest.raises(InputError, match="needs classes"):
        model.partial_fit(X, y)
    model.partial_fit(X, y, classes=[0, 1])
    with pytest.raises(InputError, match="not in classes: 2"):
        model.partial_fit(X, y + 1)
    with pytest.raises(InputError, match="differs from the first"):
        model.partial_fit(X, y, classes=[0, 1, 2])


def test_stream_learns_a_class_that_its_first_batch_lacks():
    rng = np.random.default_rng(0)
    names, model = np.array(["ant", "bee", "cat"]), RobustLogisticRegression()
    for present in [2] + [3] * 10:
        y = rng.integers(present, size=90)
        X = 5 * np.eye(3)[y] + rng.normal(size=(90, 3))
        model.partial_fit(X, names[y], classes=names)
    assert model.predict(5 * np.eye(3)).tolist() == names.tolist()
    assert model.noise_rate_ < 0.05
