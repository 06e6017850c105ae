"""Floors on quality, on photos. benchmarks/ has the full figures."""

import pandas as pd
import pytest

from making import SMALL, f1, report_of, shared, write_tree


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
    ilfb("scan", write_tree(tmp_path / "data", files | planted), *SMALL)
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
