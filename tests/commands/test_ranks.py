"""Two gloo ranks on this machine."""

import json

from making import SMALL, report_of, summary_of, suspects_of, wardrobe, write_tree

CPU = ("--device", "cpu")


def test_two_ranks_share_the_embedding_and_flag_the_same(
    installed, scanned, torchrun, tmp_path, empty_cache
):
    files = wardrobe(wrong=3, prefix="train/") | wardrobe(30, 40, prefix="test/")
    broken = {f"train/bag/{n}.png": b"x" * n for n in range(3)}
    result = installed(
        "scan",
        write_tree(tmp_path / "data", files | broken),
        *SMALL,
        *CPU,
        "--json",
        before=torchrun,
    )
    assert json.loads(result.out)["embedded"] == 120
    assert suspects_of(tmp_path / "ilfb-scan") == suspects_of(scanned / "out")
    assert (report_of(tmp_path / "ilfb-scan").status == "unreadable").sum() == 3


def test_two_ranks_train_one_network(installed, scanned, torchrun, tmp_path):
    options = ("--backbone small-cnn --epochs 12 --rounds 1", *CPU)
    installed("train", scanned / "data", *options, before=torchrun)
    assert summary_of(tmp_path / "ilfb-train")["accuracy"] >= 0.9
    assert sorted(path.name for path in (tmp_path / "ilfb-train").iterdir()) == [
        "config.json",
        "model.safetensors",
        "summary.json",
    ]
