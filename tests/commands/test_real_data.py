"""Floors on quality, on photos. benchmarks/ has the full figures."""

import io

import pandas as pd
import pytest
from PIL import Image

from making import NO_NAMES, encoded, f1, report_of, shared, summary_of, write_tree


@pytest.fixture(scope="module")
def flowers():
    frame = pd.read_parquet(shared("data/flowers.parquet"))[:300]
    return frame.assign(data=[image["bytes"] for image in frame.image])


def test_wrong_labels_and_strangers_are_found_among_flowers(ilfb, flowers, tmp_path):
    files = {f"{row.sym10}/{row.Index}.jpg": row.data for row in flowers.itertuples()}
    strangers = pd.read_parquet(shared("data/cifar10_test.parquet")).image[:6]
    planted = {
        f"{flowers.truth[50 * n]}/cifar-{n}.png": image["bytes"]
        for n, image in enumerate(strangers)
    }
    # Two strangers lie near the cut, and int8 rounds differently on each kind of CPU.
    ilfb("scan", write_tree(tmp_path / "data", files | planted), "--precision float32", NO_NAMES)
    report = report_of("ilfb-scan")
    assert f1(report.suspect[list(files)].to_numpy(), flowers.sym10 != flowers.truth) >= 0.8
    assert report.suspect[list(planted)].sum() >= 4
    assert (report.inlier_prob[list(planted)] < 0.8).sum() >= 5
    assert report.duplicate_group.notna().mean() < 0.01


def test_all_exif_orientations_are_one_picture(ilfb, flowers, tmp_path):
    turned = {path.name: path.read_bytes() for path in shared("images/exif").glob("*.jpg")}
    others = {f"other-{n}.jpg": data for n, data in enumerate(flowers.data[:40])}
    ilfb("gan", write_tree(tmp_path / "data", turned | others), "--image-size 28")
    assert report_of("ilfb-gan").duplicate_group.dropna().to_dict() == dict.fromkeys(turned, 1)


def three_classes(flowers):
    return flowers[flowers.truth.isin(["daisy", "sunflowers", "tulips"])].groupby("truth").head(24)


def test_one_stray_in_each_class_is_marked(ilfb, flowers, tmp_path):
    files = {
        f"{row.truth}/{row.Index}.jpg": row.data for row in three_classes(flowers).itertuples()
    }
    strays = {
        f"{label}/stray.jpg": pd.read_parquet(shared(f"data/{source}.parquet")).image[3]["bytes"]
        for label, source in {"daisy": "aerial", "sunflowers": "captions", "tulips": "pets"}.items()
    }
    ilfb("scan", write_tree(tmp_path / "data", files | strays))
    issues = report_of("ilfb-scan").issues
    marked = {name for name, found in issues.items() if "outlier" in found}
    assert marked >= set(strays) and len(marked) <= 4  # The flowers have odd photos of their own.


def test_strips_whose_subject_is_squashed_are_not_scored_with_confidence(ilfb, flowers, tmp_path):
    files = {}
    for number, row in enumerate(three_classes(flowers).itertuples()):
        strip = Image.new("RGB", (1120, 224), (90, 110, 80))
        strip.paste(Image.open(io.BytesIO(row.data)).resize((224, 224)), (896 * (number % 2), 0))
        files[f"{row.truth}/{number}.png"] = encoded(strip)
    ilfb("scan", write_tree(tmp_path / "data", files))
    summary = summary_of("ilfb-scan")
    assert summary["suspects"] <= 3 or summary["reliability"] == "weak"


def test_peoples_errors_in_a_small_set_of_similar_classes_are_found(ilfb, tmp_path):
    frame = pd.read_parquet(shared("data/cifar100n_25.parquet"))[:750]
    frame.to_parquet("set.parquet")
    ilfb("scan set.parquet --label-column human")
    wrong, summary = (frame.human != frame.truth).to_numpy(), summary_of("ilfb-scan")
    assert f1(report_of("ilfb-scan").suspect.to_numpy(), wrong) > 0.65  # cleanlab has 0.58.
    assert summary["noise_low"] <= wrong.mean() <= summary["noise_high"] < 2.5 * wrong.mean()
    ilfb("gate ilfb-scan", code=3)


def test_moved_captions_are_found_among_real_ones(ilfb):
    frame = pd.read_parquet(shared("data/captions.parquet"))[:120]
    frame.assign(caption="ohwx " + frame.noisy).to_parquet("set.parquet")
    ilfb("filter set.parquet")
    flagged = report_of("ilfb-gan").issues.map(lambda own: "caption" in own).to_numpy()
    assert f1(flagged, frame.noisy != frame.truth) >= 0.85


def test_five_labels_a_class_make_no_plain_flower_off_topic(ilfb, flowers):
    rows = flowers[:125]
    labels = rows.truth.where(rows.groupby("truth").cumcount() < 5)
    rows[["image"]].assign(label=labels).to_parquet("set.parquet")
    ilfb("scan set.parquet", NO_NAMES)
    report = report_of("ilfb-scan").assign(truth=rows.truth.to_numpy())
    sure = report[(report.status == "unlabeled") & (report.suggested_prob >= 0.8)]
    assert (report.off_topic_prob > 0.5).sum() <= 2 and report.off_topic_prob.max() < 0.99
    assert len(sure) >= 60 and (sure.suggested_label == sure.truth).mean() >= 0.9
