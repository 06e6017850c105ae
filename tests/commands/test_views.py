"""Further views are added where the backbone's features do badly, and only there."""

import pandas as pd

from cleanlab_lite.vision.training import pixel_cnn
from making import (
    NO_NAMES,
    SMALL,
    arrows,
    misplaced,
    report_of,
    summary_of,
    suspects_of,
    write_tree,
)


def test_an_easy_set_pays_for_neither_patch_tokens_nor_a_cnn(scanned):
    assert list(summary_of(scanned / "out")["views"]) == ["features", "class_names"]


def test_drawings_are_scored_by_the_views_that_suit_them(ilfb, tmp_path, monkeypatch):
    files = arrows()
    monkeypatch.setattr("cleanlab_lite.scoring.views.pixel_cnn.PIXELS_ABOVE_ERROR", 0)
    monkeypatch.setattr(pixel_cnn, "_BATCH_SIZE", 16)
    said = ilfb("scan", write_tree(tmp_path / "data", files), *SMALL, NO_NAMES, "--folds 3").out
    views, first = summary_of("ilfb-scan")["views"], report_of("ilfb-scan")
    assert list(views) == ["features", "patch_tokens", "pixel_cnn"]
    assert views["features"] < 0.3
    assert "patch tokens (" in said and "a CNN on the pixels (" in said
    assert len(suspects_of("ilfb-scan") ^ misplaced(files)) <= 2

    monkeypatch.delattr(pixel_cnn.PixelCNN, "fit_folds")
    ilfb("scan data", *SMALL, NO_NAMES, "--folds 3")
    assert summary_of("ilfb-scan")["embedded"] == 0
    pd.testing.assert_frame_equal(report_of("ilfb-scan"), first)
