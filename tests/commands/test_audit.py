import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from cleanlab_lite.audit import sampling
from making import blobs, decide, report_of, with_embeddings


@pytest.fixture
def truth(ilfb, tmp_path):
    """Scan a set of overlapping classes, with 10% of its labels wrong."""
    features, truth = blobs([300, 300, 300], spread=2.2)
    ilfb("scan", *with_embeddings(tmp_path, features, (truth + (np.arange(900) % 10 == 0)) % 3))
    return truth.astype(str)


def verdicts(truth, ids):
    labels = report_of("ilfb-scan").label
    return {name: "keep" if labels[name] == truth[int(name)] else truth[int(name)] for name in ids}


def audit(ilfb, options=""):
    return json.loads(ilfb("audit ilfb-scan --json", options).out)


def test_a_new_sample_is_undecided_and_does_not_give_the_scores_away(ilfb, truth):
    drawn, sample = audit(ilfb), pd.read_csv("ilfb-scan/audit.csv", dtype=str)
    assert (drawn["pending"], drawn["error_rate"], len(sample)) == (200, None, 200)
    assert sample.decision.isna().all()
    scores = report_of("ilfb-scan").inlier_prob[sample.id]
    assert abs(np.corrcoef(scores, range(200))[0, 1]) < 0.2


@pytest.mark.parametrize("file", ["audit.csv", "decisions.csv"])
def test_a_judged_sample_gives_the_rates_before_and_after_cleaning(ilfb, truth, file):
    """Any one interval may miss, and a CPU's rounding changes the draw. So this draws several."""
    report, draws = report_of("ilfb-scan"), []
    for seed in range(7):
        Path("ilfb-scan/decisions.csv").unlink(missing_ok=True)
        audit(ilfb, f"--seed {seed}")
        ids = pd.read_csv("ilfb-scan/audit.csv", dtype=str).id
        decide(f"ilfb-scan/{file}", "ilfb-scan", verdicts(truth, ids))
        fixed = report.index.isin(ids) & (file == "decisions.csv")
        left = ((report.label != truth) & ~fixed)[report.selected | fixed].mean()
        draws.append(audit(ilfb) | {"left": left})
    found = pd.DataFrame(draws).median(numeric_only=True)
    assert found.low < 0.1 < found.high < found.low + 0.05
    assert found.remaining_low <= found.left <= found.remaining_high < 0.08
    ilfb("gate ilfb-scan --max-suspect-rate 1")
    assert "95% interval" in ilfb("audit ilfb-scan").out


def test_a_sample_of_every_row_gives_the_exact_rate(ilfb, truth):
    decide("ilfb-scan/decisions.csv", "ilfb-scan", verdicts(truth, map(str, range(50))))
    assert audit(ilfb, "--size 5000")["size"] == 850
    decide("ilfb-scan/audit.csv", "ilfb-scan", verdicts(truth, map(str, range(50, 900))))
    found = audit(ilfb)
    assert found["low"] == found["error_rate"] == found["high"] == pytest.approx(0.1)


def test_a_new_draw_keeps_the_verdicts_of_the_last(ilfb, truth):
    audit(ilfb, "--size 20")
    ids = pd.read_csv("ilfb-scan/audit.csv", dtype=str).id
    decide("ilfb-scan/audit.csv", "ilfb-scan", verdicts(truth, ids[:15]))
    judged = Path("ilfb-scan/audit.csv").read_bytes()
    assert audit(ilfb)["pending"] == 5
    assert audit(ilfb, "--seed 1")["pending"] == 200
    assert Path("ilfb-scan/audit-1.csv").read_bytes() == judged


@pytest.mark.parametrize(("rate", "overconfidence"), [(0.01, 1), (0.1, 1.5), (0.4, 2)])
def test_the_interval_covers_the_true_rate_though_the_model_is_off(rate, overconfidence):
    rng = np.random.default_rng(0)
    prob = rng.beta(0.2 * rate, 0.2 * (1 - rate), 5000)
    wrong, believed = rng.random(5000) < prob, prob**overconfidence
    strata, covered = sampling.stratify(believed), 0
    for _ in range(100):
        sampled = np.isin(np.arange(5000), sampling.draw(strata, believed, 200, rng))
        unseen = sampling.unseen_errors(strata, sampled, wrong)
        _, low, high = sampling.interval(np.sum(sampled & wrong), unseen, 5000)
        covered += low <= wrong.mean() <= high
    assert covered >= 90


def test_a_sample_without_errors_leaves_a_rate_of_zero_possible(ilfb, truth):
    audit(ilfb, "--size 20")
    ids = pd.read_csv("ilfb-scan/audit.csv", dtype=str).id
    decide("ilfb-scan/audit.csv", "ilfb-scan", dict.fromkeys(ids, "keep"))
    found = audit(ilfb)
    assert found["low"] == found["remaining_low"] == 0
    assert 0.05 < found["remaining_high"] < 0.4


@pytest.mark.parametrize("errors", [(0, 0, 6), (2, 13, 108), (60, 0, 0)])
def test_the_interval_covers_errors_that_are_rare_in_most_strata(errors):
    """Exactly, over all the likely counts of errors in the sample."""
    sizes, drawn, covered = (5300, 2300, 1400), (60, 40, 60), 0
    strata = np.repeat(range(3), sizes)
    place = np.concatenate([*map(np.arange, sizes)])
    sampled = place < np.repeat(drawn, sizes)
    chances = [hypergeom.pmf(range(13), *each) for each in zip(sizes, errors, drawn, strict=True)]
    for seen in np.argwhere((chance := np.einsum("a,b,c->abc", *chances)) > 1e-3):
        unseen = sampling.unseen_errors(strata, sampled, place < np.repeat(seen, sizes))
        _, low, high = sampling.interval(seen.sum(), unseen, 9000)
        covered += chance[tuple(seen)] * (low <= sum(errors) / 9000 <= high)
    assert covered > 0.95
