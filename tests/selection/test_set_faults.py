from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanlab_lite.exporting.splitting import deal
from cleanlab_lite.selection.chance import auc_error, mid_ranks, rank_auc
from cleanlab_lite.selection.misnamed import NameLogits, are_alike
from cleanlab_lite.selection.shift import find_shift
from cleanlab_lite.selection.shortcut import best_range, bin_numbers
from cleanlab_lite.vision.centres import Centres
from making import blobs


def test_the_auc_counts_a_tie_as_half_a_pair():
    # Of the six pairs, four are won and one is tied.
    assert rank_auc(np.array([1.0, 3, 5]), np.array([2.0, 1])) == 0.75
    assert mid_ranks(np.array([5.0, 1, 5, 3])).tolist() == [3.5, 1, 3.5, 2]
    assert auc_error(3, 2) == pytest.approx(np.sqrt(1 / 12))


def split_blobs(seed, size):
    features, classes = blobs([size] * 4, seed, spread=1, width=48)
    return features, classes, np.arange(4 * size) % 4 == 0, np.arange(4 * size) // 4 % 5


@pytest.mark.parametrize("size", [12, 40, 200])
def test_a_random_split_is_seldom_called_shifted(size):
    assert sum(bool(find_shift(*split_blobs(seed, size))) for seed in range(100)) <= 2


def test_other_shares_of_the_classes_are_no_shift():
    features, classes, _, folds = split_blobs(0, 100)
    assert not find_shift(features, classes, np.arange(400) % 100 < 10 + 25 * classes, folds)


@pytest.mark.parametrize("shifted", [[2], [0, 1, 2, 3]])
def test_a_shift_is_found_in_the_classes_that_have_it(shifted):
    features, classes, tested, folds = split_blobs(0, 120)
    features[tested & np.isin(classes, shifted), :9] += 1
    assert find_shift(features, classes, tested, folds).classes == shifted


@pytest.mark.parametrize(("count", "size"), [(2, 10), (5, 6), (40, 10)])
def test_no_range_of_noise_tells_classes_apart(count, size):
    rng, classes = np.random.default_rng(0), np.repeat(np.arange(count), size)
    noise = (bin_numbers(rng.normal(size=len(classes))) for _ in range(100))
    assert not any(best_range(bins, classes, classes >= 0) for bins in noise)


def test_one_size_amid_the_others_tells_its_classes():
    rng, classes = np.random.default_rng(0), np.repeat(np.arange(5), 30)
    sizes = np.where(np.isin(classes, [1, 3]), 512, rng.integers(100, 900, 150) * 2 + 1)
    rule = best_range(bin_numbers(sizes), classes, classes >= 0)
    assert (np.flatnonzero(rule.classes).tolist(), rule.accuracy) == ([1, 3], 1)


def name_logits(shown, lead=6):
    """Class `k` has images of `shown[k]`. Some names are near to every image."""
    rng, count = np.random.default_rng(0), len(shown)
    bias = rng.normal(25, 0.5, count)
    return NameLogits(
        [rng.normal(bias + lead * (np.arange(count) == k), 1, (24, count)) for k in shown]
    )


@given(st.permutations(range(6)))
def test_any_exchange_of_names_is_undone(shown):
    seen = name_logits(shown)
    found = {own: new for cycle in seen.exchanges(seen.doubted()) for own, new in cycle.items()}
    assert found == {own: new for own, new in enumerate(shown) if own != new}


def test_a_slight_gain_counts_only_if_the_other_names_fit():
    assert name_logits([1, 0], lead=2).exchanges(np.arange(2)) == []
    assert name_logits([1, 0, 2, 3], lead=2).exchanges(np.arange(2)) == [{0: 1, 1: 0}]
    assert [*map(len, name_logits([1, 2, 3, 4, 5, 6, 7, 0], lead=2).exchanges(np.arange(8)))] == [8]


def test_a_class_that_was_filled_from_another_is_found():
    seen = name_logits([0, 1, 1, 3])
    assert (seen.exchanges(seen.doubted()), [*seen.takeovers(seen.doubted())]) == ([], [(2, 1)])
    features, _ = blobs([80, 40], spread=2)
    assert are_alike(features[:40], features[40:80]) and not are_alike(features[:40], features[80:])


@given(st.lists(st.integers(10, 200), min_size=1, max_size=6), st.randoms(use_true_random=True))
def test_each_class_is_dealt_in_the_shares_that_were_asked(sizes, random):
    names = [str(name) for name, size in enumerate(sizes) for _ in range(size)]
    random.shuffle(names)
    shares = (0.7, 0.2, 0.1)
    dealt = Counter(zip(names, deal([Counter([name]) for name in names], shares), strict=True))
    for name, size in enumerate(sizes):
        assert all(abs(dealt[str(name), at] - x * size) <= 1.5 for at, x in enumerate(shares))


def test_tiny_classes_fill_every_split_and_all_are_trained_on():
    names = [str(n // 3) for n in range(300)]
    dealt = deal([Counter([name]) for name in names], (0.8, 0.1, 0.1))
    assert np.bincount(dealt) == pytest.approx([240, 30, 30], abs=1)
    assert {name for name, split in zip(names, dealt, strict=True) if split == 0} == set(names)


def test_duplicates_of_training_images_do_not_make_new_images_unknown():
    features, classes = blobs([400] * 3 + [100], spread=0.7, width=64)
    rows = np.repeat(np.flatnonzero((np.arange(1300) % 400 < 20) & (classes < 3)), 5)
    centres = Centres.fit(features[rows], classes[rows, None].tolist(), rows)
    unknown = centres.is_unknown(features)
    assert 0 < unknown[classes < 3].mean() < 0.06 and unknown[classes == 3].all()
