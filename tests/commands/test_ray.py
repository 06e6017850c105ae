"""A Ray cluster of two nodes on loopback. They are given no data, weights or cache."""

import json
import os
import subprocess
import sys
import time
from threading import Event

import pytest

from cleanlab_lite import scan
from making import ILFB, SMALL, files_in, flags, report_of, words_of
from making_boxes import pictures, yolo
from servers import HEAD, RAY_SETTINGS, busy_workers, free_port, kill_tree, ray_cluster

BOXES = """
import sys, cleanlab_lite, cleanlab_lite.images.images as images
from cleanlab_lite.vision.engines.int8 import Int8Engine
images._MIN_FOR_CLUSTER, Int8Engine.run = 1, None
cleanlab_lite.scan("boxes", "there", ray=sys.argv[1], image_size=112, text_model="none")
"""


def test_a_cluster_gives_the_same_scores_and_survives_a_lost_node(
    bucket, scanned, tmp_path, monkeypatch
):
    """One test, since a cluster is slow to start."""
    monkeypatch.chdir(tmp_path)
    yolo(tmp_path / "boxes", pictures(8))
    (tmp_path / "boxes/train/images/3.png").write_bytes(b"no image")
    here = scan("boxes", "here", image_size=112, text_model="none").to_pandas()
    bucket.upload(files_in(scanned / "data"), "ray/")
    env = os.environ | RAY_SETTINGS | {"ILFB_CACHE": str(tmp_path / "cache")}
    with ray_cluster() as cluster:
        subprocess.run(
            [sys.executable, "-c", BOXES, cluster.address], env=env, check=True, timeout=300
        )
        columns = ["id", "sha256", "status", "detail", "inlier_prob"]
        assert report_of("there").reset_index()[columns].round(6).equals(here[columns].round(6))

        # Each worker is held at its first batch, so the lost one has some of the work.
        lost = Event()
        bucket.cut = lambda key: not lost.wait(120)
        command = words_of(ILFB, "scan s3://sets/ray", *SMALL, "--json --ray", cluster.address)
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
            try:
                deadline = time.monotonic() + 120
                while len(bucket.gets) < 16 and time.monotonic() < deadline:
                    time.sleep(0.1)
                assert busy_workers(cluster.nodes[1])
                kill_tree(cluster.nodes[1])
                lost.set()
                said = process.communicate(timeout=300)[0]
            finally:
                process.kill()
    assert process.returncode == 0 and said.startswith(b"{"), said
    summary = json.loads(said)
    assert summary["embedded"] == 120 and "ray" not in summary["settings"]
    assert flags(report_of("ilfb-scan")) == flags(report_of(scanned / "out"))


@pytest.mark.parametrize("address", ["ray://head:10001", "local", "head"])
def test_an_address_of_another_form_is_explained(ilfb, scanned, address):
    assert "--ray takes auto, or" in ilfb("scan", scanned / "data", "--ray", address, code=2).err


def test_a_cluster_that_is_not_there_and_a_missing_extra(ilfb, scanned, monkeypatch):
    words = ("filter", scanned / "data", f"--ray {HEAD}:{free_port()}")
    assert "Cannot join a Ray cluster" in ilfb(*words, code=2).err
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "cleanlab-lite[ray]" in ilfb(*words, code=2).err
