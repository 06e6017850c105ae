"""A few decisions hardly change the other rows' scores, and tags learn from many."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from making import blobs, decide, report_of, summary_of, with_embeddings

OUT = "ilfb-scan"


def rescan(ilfb, data, choices):
    """The undecided rows of the report, before and after the decisions."""
    before = report_of(OUT)
    decide(f"{OUT}/decisions.csv", OUT, choices, new_class="yes")
    ilfb("scan", *data)
    return before.drop([*choices]), report_of(OUT).drop([*choices])


def with_tags(folder, features, given):
    lists = [[f"t{at}" for at in np.flatnonzero(row)] for row in given]
    data = with_embeddings(folder, features, lists)
    pq.write_table(pa.table({"label": lists}), data[0])
    return data


def tagged(count, spread):
    """Features, their true tags, and those tags with 5% flipped."""
    rng = np.random.default_rng(0)
    truth = rng.random((count, 3)) < 0.4
    features = truth @ rng.normal(size=(3, 24)) + spread * rng.normal(size=(count, 24))
    return features, truth, truth ^ (rng.random(truth.shape) < 0.05)


def as_list(row):
    return json.dumps([f"t{at}" for at in np.flatnonzero(row)])


@pytest.mark.parametrize(
    ("task", "label"), [("classes", "1"), ("classes", "new"), ("votes", "new")]
)
def test_one_surprising_relabel_hardly_moves_the_other_rows(ilfb, tmp_path, task, label):
    features, truth = blobs([12] * 20, spread=1.5)
    rng = np.random.default_rng(0)
    first, second = ((truth + (rng.random(240) < 0.1)) % 20 for _ in range(2))
    data = with_embeddings(tmp_path, features, first, second=[*map(str, second)])
    if task == "votes":
        data += ("--label-column label --label-column second",)
    ilfb("scan", *data)
    summary, surest = summary_of(OUT), report_of(OUT).query("label == '0'").loss.idxmin()
    before, after = rescan(ilfb, data, {surest: label})
    assert (before.inlier_prob - after.inlier_prob).abs().max() < 0.1
    assert (before.suspect != after.suspect).sum() <= 3
    assert summary_of(OUT)["reliability"] == summary["reliability"]


def test_new_tags_leave_the_reliability(ilfb, tmp_path):
    features, _, given = tagged(200, 1)
    ilfb("scan", *(data := with_tags(tmp_path, features, given)))
    rescan(ilfb, data, {"0": '["a", "b"]', "1": '["c", "d"]'})
    assert summary_of(OUT)["reliability"] == "good"


def test_wrong_tags_stay_suspects_once_the_worst_are_corrected(ilfb, tmp_path):
    features, truth, given = tagged(600, 1)
    ilfb("scan", *(data := with_tags(tmp_path, features, given)))
    rate, worst = summary_of(OUT)["noise_rate"], report_of(OUT).inlier_prob.nsmallest(55).index
    wrong = (given != truth).any(axis=1)
    choices = {row: as_list(truth[int(row)]) if wrong[int(row)] else "confirm" for row in worst}
    before, after = rescan(ilfb, data, choices)
    left = wrong[after.index.astype(int)]
    assert after.suspect[left].sum() >= 0.9 * before.suspect[left].sum() > 25
    assert summary_of(OUT)["noise_rate"] == pytest.approx(rate, abs=0.03)


def test_tagged_rows_like_the_dropped_ones_become_suspects(ilfb, tmp_path):
    features, truth, given = tagged(400, 1)
    features[340:, :4] += 5
    ilfb("scan", *(data := with_tags(tmp_path, features, np.r_[given[:340], truth[340:]])))
    before, after = rescan(ilfb, data, dict.fromkeys(map(str, range(340, 385)), "drop"))
    assert before.suspect[340:].mean() < 0.1 and after.suspect[340:].mean() > 0.6
    assert (before.suspect != after.suspect)[:340].mean() < 0.03
    # No other list would make them wanted, so none is likely.
    assert after[340:].query("suspect").suggested_prob.max() < 0.5


def test_tagged_rows_like_confirmed_false_alarms_are_cleared(ilfb, tmp_path):
    """The first 80 rows look a little different, and rightly all have the first tag."""
    features, truth, given = tagged(600, 1.5)
    features[:80, :4] += 1
    given[:80], given[:80, 0] = truth[:80], True
    ilfb("scan", *(data := with_tags(tmp_path, features, given)))
    before, after = rescan(ilfb, data, dict.fromkeys(map(str, range(60)), "confirm"))
    assert before.suspect[:20].sum() >= 10 and after.suspect[:20].sum() <= 3
    assert after.suspect.equals(after.suggested_label != after.label)
    accepted = after[~after.suspect]
    assert accepted.suggested_prob.tolist() == pytest.approx(accepted.inlier_prob.tolist())
