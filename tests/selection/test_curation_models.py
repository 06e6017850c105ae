"""The mathematics of selecting, of captions, of --about and of first labels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.selection.unlabeled import coverage
from cleanlab_lite.selection.unlabeled.words import caption_prob, smoothed, subject_prob
from cleanlab_lite.tasks.classes.model import Pool
from cleanlab_lite.tasks.corpus.wording import own_words, sentences_among
from making import blobs

seeds = st.integers(0, 10_000)


def cover(features, count, quality=0.0, fixed=()):
    rows = np.arange(len(features))
    return coverage.cover(features, rows, quality + 0.0 * rows, np.isin(rows, fixed), count)


@given(seeds, st.integers(1, 60))
def test_quotas_add_up_hold_the_fixed_rows_and_follow_the_sizes(seed, count):
    rng = np.random.default_rng(seed)
    strata = np.unique(rng.geometric(0.4, 50), return_inverse=True)[1]
    sizes, fixed = np.bincount(strata), rng.random(50) < 0.1
    shares = coverage.quotas(strata, fixed, count)
    assert shares.sum() == min(max(count, fixed.sum()), 50)
    assert np.all((np.bincount(strata, fixed) <= shares) & (shares <= sizes))
    free = coverage.quotas(strata, fixed & False, count)
    assert np.count_nonzero(free) == min(count, len(sizes))
    assert np.all(np.abs(free - sizes * free.sum() / 50) <= len(sizes) / 2 + 1)


@given(seeds)
def test_each_choice_lowers_the_sum_of_distances_most(seed):
    features = np.random.default_rng(seed).normal(size=(25, 4))
    unit = l2_normalize(features)
    distances = np.linalg.norm(unit[:, None] - unit, axis=2)
    chosen = cover(features, 8, fixed=[3]).tolist()
    assert chosen[0] == 3 and len(set(chosen)) == 8
    for step in range(1, 8):
        sums = [distances[[*chosen[:step], row]].min(axis=0).sum() for row in range(25)]
        assert sums[chosen[step]] == pytest.approx(min(sums), abs=1e-4)


def test_a_set_that_is_cut_into_cells_gets_a_choice_from_every_cluster(monkeypatch):
    monkeypatch.setattr(coverage, "_CELL_ROWS", 100)
    features, truth = blobs([200, *[20] * 19], spread=0.1)
    order = np.random.default_rng(0).permutation(len(truth))
    assert len(set(truth[order][cover(features[order], 40)])) == 20


def test_of_similar_rows_the_better_is_chosen_but_a_poor_kind_is_not_lost():
    features, truth = blobs([10, 10, 10], spread=0.1)
    quality = np.where(np.arange(30) % 10 == 7, 1.0, 0) - 5 * (truth == 2)
    assert sorted(cover(features, 3, quality)) == [7, 17, 27]


@pytest.mark.parametrize("share", [0, 0.1, 0.4, 1])
def test_the_share_of_wrong_captions_is_inferred(share):
    wrong = np.arange(2000) < share * 2000
    prob = caption_prob(np.random.default_rng(0).normal(np.where(wrong, -1.5, 5), 1.7))
    assert 1 - prob.mean() == pytest.approx(share, abs=0.015)


@pytest.mark.parametrize("junk", [0, 0.01, 0.6, 0.95, 1])
def test_the_subject_is_found_whatever_its_share(junk):
    wanted = np.arange(1000) >= junk * 1000
    prob = subject_prob(np.random.default_rng(0).normal(np.where(wanted, 3.5, 0), 0.5))
    assert np.mean((prob > 0.7) == wanted) > 0.99


def test_a_stray_keeps_its_own_fit():
    neighbours = np.array([*([x for x in range(4) if x != row] for row in range(4)), [0, 1, 2]])
    fits = smoothed(np.array([1.0, 4, 4, 4, 0]), neighbours)
    assert fits[4] == 0 and fits[0] > 2


def pool_of(spread, shots, seed):
    features, truth = blobs([100] * 4, seed, spread)
    labels = np.where(np.arange(400) % 100 < shots, truth, -1)
    centred = l2_normalize(features - features.mean(axis=0))
    return Pool(centred, labels, 4, np.ones(400, bool), np.arange(400) % 5), truth


@pytest.mark.parametrize(("spread", "least_sure"), [(0.7, 0.95), (2.5, 0), (30, 0)])
def test_sure_guesses_from_five_labels_a_class_are_mostly_right(spread, least_sure):
    sure, wrong = [], []
    for seed in range(6):
        pool, truth = pool_of(spread, 5, seed)
        probs = pool.probabilities(None)[pool.given < 0]
        sure += [*(probs.max(axis=1) >= 0.8)]
        wrong += [*(probs.argmax(axis=1) != truth[pool.given < 0])]
    assert np.mean(sure) >= least_sure
    assert np.sum(np.logical_and(sure, wrong)) <= 0.2 * np.sum(sure)


def test_one_label_a_class_gives_suggestions_but_no_sure_one():
    pool, truth = pool_of(0.7, 1, 0)
    probs = pool.probabilities(None)
    assert np.mean(probs.argmax(axis=1) == truth) > 0.9 and probs.max() < 0.8


def test_names_that_the_features_do_not_bear_out_give_no_sure_guess():
    pool, _ = pool_of(0.7, 0, 0)
    assert pool.probabilities(np.random.default_rng(0).normal(0, 5, (400, 4))).max() < 0.8


SENTENCES = ["A dog on a sofa.", "ohwx, a woman sitting in a cafe, soft light, 35 mm"]
OTHERS = [
    *("ohwx", "sks dog", "0042", "IMG_2041.jpg", "1girl, solo, looking at viewer, hand on hip"),
    *("long_hair smile from_above in_the_rain", "#sunset #beach #at the sea", "一只猫坐在窗台上"),
    *("daisy, no_humans, shallow depth of field with bokeh", "daisy leaf grass sky depth of field"),
    *("Ein Bus in der Stadt", "Un hombre monta a caballo en la playa", "Een kat is op de bank"),
]


def test_only_english_sentences_are_judged():
    assert [*sentences_among([*SENTENCES, *OTHERS, None]).values()] == SENTENCES


def test_a_caption_that_most_images_share_is_not_judged():
    shared = [f"A view by day, shot {n}" for n in range(6)]
    assert [*sentences_among([*shared, *SENTENCES]).values()] == SENTENCES


def test_what_many_captions_begin_or_end_with_is_not_their_own():
    own = [f"a {word} cat {word}s" for word in ("red", "big", "old", "wet", "shy")]
    given = dict(enumerate(f"ohwx, {each} best quality, shot {len(each)}" for each in own))
    assert [*own_words(given).values()] == own
    alike = {0: "a photo of sks dog", 1: "a photo of sks cat", 2: "two men on a boat"}
    assert own_words(alike) == {0: "", 1: ""}
