from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from cleanlab_lite.selection.label_noise.calibration import LabelPosterior, gaussian_scale
from cleanlab_lite.selection.label_noise.candidates import Candidates, heaviest_pairs
from cleanlab_lite.selection.label_noise.em import Observed, fit_rates, fit_scales
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import GUESS_SCALE, NoiseModel, Transition
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.selection.loop import FitOutput
from cleanlab_lite.selection.rules import EpochWeights, type_ii_cut
from cleanlab_lite.selection.unlabeled.mixture import score_posterior

PAIR = 0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1)


def labelled(given, classes):
    count, names = len(given), [*map(str, range(classes))]
    return Labels.of([*map(str, given)], names, np.ones(count, bool), np.arange(count) % 5)


def drawn(transition, count=20_000, guessing=0):
    """Exact log-probabilities, true classes drawn from them, and labels drawn from those."""
    rng = np.random.default_rng(0)
    logits = log_softmax(5 * rng.normal(size=(count, 4)), axis=1)
    truth = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    chances = (1 - guessing) * transition[truth] + guessing * softmax(GUESS_SCALE * logits, axis=1)
    return logits, labelled(rng.multinomial(1, chances).argmax(axis=1), 4), truth


def likeliest(log_probs, labels, start):
    observed = Observed.of(labels)
    return fit_scales(log_probs, observed, observed.first_guess(start)).noise


@pytest.mark.parametrize("transition", [PAIR, 0.8 * np.eye(4) + 0.05], ids=["pair", "even"])
def test_transition_and_logit_scale_are_recovered(transition):
    logits, labels, truth = drawn(transition)
    noise = likeliest([logits / 2], labels, [1])
    assert noise.transition.dense() == pytest.approx(transition, abs=0.035)
    assert noise.scales == pytest.approx([2], rel=0.25)
    posterior = noise.posterior(noise.combine([logits / 2]), labels.given, labels.candidates)
    inlier_prob = posterior[np.arange(len(truth)), labels.given]
    middle = (inlier_prob > 0.3) & (inlier_prob < 0.7)
    assert (truth == labels.given)[middle].mean() == pytest.approx(
        inlier_prob[middle].mean(), abs=0.05
    )


@pytest.mark.parametrize("guessing", [0, 0.3, 0.7])
def test_at_the_true_temperature_the_rate_of_wrong_guesses_is_recovered(guessing):
    logits, labels, truth = drawn(0.96 * np.eye(4) + 0.01, guessing=guessing)
    fit = fit_rates(logits, Observed.of(labels), 1)
    assert fit.rate == pytest.approx(np.mean(truth != labels.given), abs=0.015)
    assert fit.noise.guessing == pytest.approx(guessing, abs=0.08)


@pytest.mark.parametrize("factor", [0.1, 1, 7])
def test_gaussian_logits_show_their_own_scale_without_any_label(factor):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5000, 6)) + 5 * np.eye(6)[rng.integers(6, size=5000)]
    found = gaussian_scale(factor * 5 * points, Candidates.every(5000, 6))
    assert found == pytest.approx(1 / factor, rel=0.1)


def test_the_stack_moves_its_weight_to_the_classifier_that_explains_the_labels():
    logits, labels, _ = drawn(PAIR, 4000)
    unrelated = np.random.default_rng(1).permutation(logits)
    assert likeliest([unrelated, logits], labels, [1, 0]).scales == pytest.approx([0, 1], abs=0.2)


def test_a_systematic_error_does_not_raise_the_rate_of_the_others():
    truth, moved = np.repeat(np.arange(100), 50), np.tile(np.arange(50) < 15, 100)
    first = Transition.even(np.full(100, 50), 0.2)
    found = first.refitted(np.eye(100)[truth], (truth + moved) % 100, Candidates.every(5000, 100))
    wanted = 0.7 * np.eye(100) + 0.3 * np.roll(np.eye(100), 1, axis=1)
    assert found.dense() == pytest.approx(wanted, abs=0.001)


def test_the_heaviest_pair_adds_up_its_weights():
    first, second = np.array([0, 0, 0, 2]), np.array([1, 2, 1, 0])
    partner, total = heaviest_pairs(first, second, np.array([2, 3, 2, 1.0]), 3)
    assert (partner.tolist(), total.tolist()) == ([1, 0, 0], [4, 0, 1])


def test_a_learner_that_memorises_is_not_taught_its_own_guesses():
    logits, labels, truth = drawn(PAIR, 2000)
    output, wrong = FitOutput(np.zeros(2000), logits), truth != labels.given
    assert LabelPosterior(labels).update(output).weights.min() == 1
    weights = LabelPosterior(labels, memorises=True).update(output).weights
    assert weights[wrong].mean() < 0.2 < 0.9 < weights[~wrong].mean()


def test_posterior_is_bayes_rule():
    transition = Transition(0.1, np.full(2, 0.5), np.array([1, 0]), np.array([0, 0.2]))
    assert transition.dense() == pytest.approx(np.array([[0.9, 0.1], [0.3, 0.7]]))
    inputs = np.log([[0.2, 0.8]] * 2), np.array([0, -1]), Candidates.every(2, 2)
    posterior = NoiseModel(np.ones(1), transition, 0).posterior(*inputs)
    assert posterior == pytest.approx(np.array([[0.18 / 0.42, 0.24 / 0.42], [0.2, 0.8]]))
    # A label that is only a guess says nothing of the class.
    assert NoiseModel(np.ones(1), transition, 1).posterior(*inputs)[0] == pytest.approx([0.2, 0.8])


@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(2, 60), st.floats(0, 200))
def test_any_logits_give_probabilities_and_a_range(seed, classes, count, scale):
    rng = np.random.default_rng(seed)
    logits = log_softmax(scale * rng.normal(size=(count, classes)), axis=1).astype(np.float32)
    labels = labelled(rng.integers(classes, size=count), classes)
    scores = LabelScores.of([View("view", logits[::-1], [logits])], labels)
    assert (scores.noise.scales >= 0).all()
    assert scores.noise.transition.dense().sum(axis=1) == pytest.approx(1, abs=0.01)
    assert scores.posterior.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert 0 <= scores.calibration.low <= 1 >= scores.calibration.high > 0
    assert 0.5 <= scores.threshold < 1


def test_a_shortlist_gives_the_inlier_probabilities_that_all_classes_give():
    rng = np.random.default_rng(0)
    truth = rng.integers(40, size=2000)
    given = (truth + (rng.random(2000) < 0.2)) % 40
    logits = (4 * rng.normal(size=(2000, 40)) + 16 * np.eye(40)[truth]).astype(np.float32)
    listed = np.argsort(-logits - 1e3 * np.eye(40)[given], axis=1)[:, :16]
    whole = labelled(given, 40)
    found = [
        LabelScores.of([View("view", own := each.candidates.shorten(logits), [own])], each)
        for each in (whole, replace(whole, shortlist=Candidates(listed, 40)))
    ]
    assert np.abs(found[0].inlier_prob - found[1].inlier_prob).mean() < 0.005
    assert found[1].noise_rate == pytest.approx(np.mean(given != truth), abs=0.01)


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
