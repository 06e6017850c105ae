import numpy as np
import pytest
from cleanlab_lite.selection.label_noise.products import DenseProducts, ShortlistProducts
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from cleanlab_lite.arrays import NUMPY
from cleanlab_lite.selection.label_noise.candidates import Candidates
from cleanlab_lite.selection.label_noise.em import LabelPosterior, estimate_noise
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import MAX_DEPENDENCE, NoiseModel
from cleanlab_lite.selection.label_noise.transition import Cells, Transition, estimate_transition
from cleanlab_lite.selection.label_noise.truncation import EpochWeights, type_ii_cut
from cleanlab_lite.selection.loop import FitOutput
from cleanlab_lite.selection.unlabeled.mixture import score_posterior

PAIR = 0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1)


def drawn(transition, count=20_000):
    """Exact log-probabilities, true classes drawn from them, and labels drawn from those."""
    rng = np.random.default_rng(0)
    logits = log_softmax(5 * rng.normal(size=(count, 4)), axis=1)
    truth = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    given = rng.multinomial(1, transition[truth]).argmax(axis=1)
    labels = Labels.of([*map(str, given)], list("0123"), np.ones(count, bool), np.arange(count) % 5)
    return logits, labels, truth


@pytest.mark.parametrize("transition", [PAIR, 0.8 * np.eye(4) + 0.05], ids=["pair", "even"])
def test_transition_and_logit_scale_are_recovered(transition):
    logits, labels, truth = drawn(transition)
    noise = estimate_noise([logits / 2], labels, MAX_DEPENDENCE)
    assert noise.transition.dense() == pytest.approx(transition, abs=0.035)
    assert noise.logit_scales == pytest.approx([2], rel=0.25)
    posterior = noise.posterior(noise.combine([logits / 2]), labels.given, labels.candidates)
    inlier_prob = posterior[np.arange(len(truth)), labels.given]
    middle = (inlier_prob > 0.3) & (inlier_prob < 0.7)
    assert (truth == labels.given)[middle].mean() == pytest.approx(
        inlier_prob[middle].mean(), abs=0.05
    )


def test_the_stack_moves_its_weight_to_the_classifier_that_explains_the_labels():
    logits, labels, _ = drawn(PAIR, 4000)
    unrelated = np.random.default_rng(1).permutation(logits)
    scales = estimate_noise([unrelated, logits], labels, MAX_DEPENDENCE, (1, 0)).logit_scales
    assert scales == pytest.approx([0, 1], abs=0.2)


def test_a_systematic_error_does_not_raise_the_rate_of_the_others():
    counts = 35 * np.eye(100) + 15 * np.roll(np.eye(100), 1, axis=1)
    found = estimate_transition(Cells.every(100), counts.ravel(), np.full(100, 50))
    assert found.dense() == pytest.approx(counts / 50, abs=0.001)


def test_a_learner_that_memorises_is_not_taught_its_own_guesses():
    logits, labels, truth = drawn(PAIR, 2000)
    output, wrong = FitOutput(np.zeros(2000), logits), truth != labels.given
    assert LabelPosterior(labels).update(output).weights.min() == 1
    weights = LabelPosterior(labels, memorises=True).update(output).weights
    assert weights[wrong].mean() < 0.2 < 0.9 < weights[~wrong].mean()


def test_posterior_is_bayes_rule():
    transition = Transition(Cells.every(2), np.array([0.9, 0.1, 0.3, 0.7]), np.zeros(2), np.ones(2))
    noise = NoiseModel(transition, np.ones(1), 0)
    posterior = noise.posterior(np.log([[0.2, 0.8]] * 2), np.array([0, -1]), Candidates.every(2, 2))
    assert posterior == pytest.approx(np.array([[0.18 / 0.42, 0.24 / 0.42], [0.2, 0.8]]))


@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(2, 60), st.floats(0, 200))
def test_any_logits_give_probabilities(seed, classes, count, scale):
    rng = np.random.default_rng(seed)
    logits = log_softmax(scale * rng.normal(size=(count, classes)), axis=1).astype(np.float32)
    given, names = rng.integers(classes, size=count), [*map(str, range(classes))]
    labels = Labels.of([*map(str, given)], names, np.ones(count, bool), np.arange(count) % 2)
    noise = estimate_noise([logits, logits[::-1]], labels, MAX_DEPENDENCE, (1, 0))
    assert (noise.logit_scales >= 0).all()
    assert noise.transition.dense().sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert noise.posterior(noise.combine([logits] * 2), labels.given, labels.candidates).sum(
        axis=1
    ) == pytest.approx(1, abs=1e-4)


@given(st.integers(0, 10**6), st.integers(5, 30))
def test_shortlists_and_sparse_cells_give_what_whole_matrices_give(seed, classes):
    rng = np.random.default_rng(seed)
    listed = np.argsort(rng.random((40, classes)), axis=1)[:, :4]
    given, sizes = listed[:, 0], rng.integers(1, 50, classes)
    cells = Cells.of(listed, given[:, None], classes)
    transition = estimate_transition(cells, rng.gamma(0.3, 9, len(cells.keys)), sizes).raised(
        2, 0.01
    )
    assert transition.dense().sum(axis=1) == pytest.approx(1, abs=1e-4)
    short = ShortlistProducts(given, NUMPY, Candidates(listed, classes), cells, pairs=True)
    whole = DenseProducts(given, NUMPY)
    short.use(transition)
    whole.use(transition)
    share, tilt = rng.random((2, 40, 4))
    share[:, -1] = 0
    all_shares, all_tilts = np.zeros((40, classes)), np.repeat(tilt[:, -1:], classes, axis=1)
    np.put_along_axis(all_shares, listed, share, 1)
    np.put_along_axis(all_tilts, listed, tilt, 1)
    for found, wanted in (
        (short.likelihood()[:, :-1], np.take_along_axis(whole.likelihood(), listed[:, :-1], 1)),
        (
            short.mean_over_labels(tilt),
            np.take_along_axis(whole.mean_over_labels(all_tilts), listed, 1),
        ),
        (short.counts(share), whole.counts(all_shares)[cells.keys]),
        (short.outer(share, tilt), whole.outer(all_shares, all_tilts)[cells.keys]),
    ):
        assert found == pytest.approx(wanted, abs=1e-5)


def test_type_ii_cut_lets_in_a_twentieth_of_the_expected_outliers():
    # They sum to 4.16. The first four weights hold 0.16 of that, and the first five 0.56.
    assert type_ii_cut(np.array([0.6, 1, 0.99, 0.95, 0.9, 0.1, 0.1, 0.1, 0.1])) == 0.9


def test_truncation_starts_once_validation_accuracy_falls():
    val_mask = np.array([False] * 3 + [True] * 2)
    rule = EpochWeights(1.0 * ~val_mask, np.zeros(5, int), val_mask)

    def weights_after(right):
        log_probs = np.array([[0, -1]] * (3 + right) + [[-1, 0]] * (2 - right))
        return rule.update(FitOutput(np.array([0, 0.01, 3, 0, 0]), log_probs)).weights

    for right in (1, 2, 2):
        assert weights_after(right) == pytest.approx([1, np.exp(-0.01), np.exp(-3), 0, 0])
    assert weights_after(1) == pytest.approx([1, np.exp(-0.01), 0, 0, 0])


@pytest.mark.parametrize("junk", [0, 0.1, 0.4])
def test_share_of_junk_is_inferred_from_scores(junk):
    rng = np.random.default_rng(0)
    is_junk = rng.random(2000) < junk
    scores = rng.gamma(12, 0.1, 2000) + is_junk * rng.normal(2.5, 0.1, 2000)
    share, posterior = score_posterior(scores, np.median(scores))
    assert share == pytest.approx(1 - is_junk.mean(), abs=0.04)
    assert np.mean((posterior < 0.5) == is_junk) > 0.98
