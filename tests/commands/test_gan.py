import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import torch
from PIL import Image

import cleanlab_lite
from cleanlab_lite.selection.unlabeled import clusters
from cleanlab_lite.vision.training import dcgan
from making import (
    SMALL,
    blobs,
    decide,
    encoded,
    photo,
    report_of,
    static,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)

SHOES = ("boot", "sneaker")


def patterns(start, stop):
    return {f"patterns/{n}.png": encoded(photo(n)) for n in range(start, stop)}


def test_junk_is_inferred_and_the_report_works_downstream(ilfb, tmp_path):
    shoes, junk = wardrobe(stop=80, names=SHOES), patterns(0, 40)
    extra = {"cut.png": b"", "copy.png": shoes["boot/boot-1.png"]}
    ilfb("gan", write_tree(tmp_path / "data", shoes | junk | extra), *SMALL)
    report = report_of("ilfb-gan")
    assert report.label.isna().all()
    assert report.suspect[list(junk)].all()
    assert report.selected[list(shoes)].mean() >= 0.97
    assert "outlier" in report.issues["patterns/0.png"]
    assert "duplicate" in report.issues["copy.png"]
    assert summary_of("ilfb-gan")["noise_rate"] == pytest.approx(0.2, abs=0.03)
    ilfb("gate ilfb-gan --max-suspect-rate 25% --max-unreadable 1")
    ilfb("export ilfb-gan clean")
    assert len(list(tmp_path.glob("clean/**/*.png"))) == report.selected.sum() - 1


@pytest.mark.parametrize("wanted", ["patterns", "shoes"])
def test_like_chooses_either_group_even_the_smaller(tmp_path, wanted):
    kinds = {"shoes": wardrobe(stop=70, names=SHOES), "patterns": patterns(0, 60)}
    examples = {"shoes": wardrobe(70, 75, names=SHOES), "patterns": patterns(60, 70)}
    data = write_tree(tmp_path / "data", kinds["shoes"] | kinds["patterns"])
    like = write_tree(tmp_path / "like", examples[wanted])
    result = cleanlab_lite.filter_corpus(data, tmp_path / "out", like=like, image_size=112)
    frame = result.to_pandas()
    assert "A wanted kind that has no example is dropped" in result.summary["warnings"][0]
    kept = set(frame.id[frame.selected])
    assert kept <= kinds[wanted].keys()
    assert len(kept) >= 0.9 * len(kinds[wanted])


def test_an_example_far_from_the_tight_group_that_is_nearest_vouches_for_nothing():
    to_nearest, among_neighbours = np.array([[0.6, 0.5, 0.95, 0.5], [0.5, 0.5, 0.9, 0.9]])
    assert clusters.typical_examples(to_nearest, among_neighbours).tolist() == [
        True,
        True,
        True,
        False,
    ]


def test_a_clean_corpus_keeps_its_rare_kinds(ilfb, tmp_path):
    features, kinds = blobs([800, 400, 200, 60, 30], spread=2)
    ilfb("gan", *with_embeddings(tmp_path, features + 3, kinds))
    assert report_of("ilfb-gan").selected.groupby(kinds).mean().min() >= 0.85
    assert summary_of("ilfb-gan")["warnings"] == []


def test_two_large_groups_are_called_ambiguous(ilfb, tmp_path):
    result = ilfb("gan", *with_embeddings(tmp_path, *blobs([300, 200])))
    assert "two distinct groups, of 60% and 40%" in result.err and "--like" in result.err


@pytest.mark.parametrize(("image_size", "channels"), [(32, 3), (64, 1)])
def test_the_discriminator_leaves_a_generator_and_its_grids(ilfb, tmp_path, image_size, channels):
    files = wardrobe() | (patterns(0, 10) if channels == 3 else {})
    options = ("--scorer discriminator --keep 0.8 --steps 8 --image-size", image_size)
    summary = {"format_version": 1, "command": "gan", "settings": {"scorer": "discriminator"}}
    summary["rounds"] = [{}] * 6
    earlier = {"summary.json": json.dumps(summary).encode(), "samples-round-5.png": b""}
    write_tree(tmp_path / "ilfb-gan", earlier)
    ilfb("gan", write_tree(tmp_path / "data", files), *options, "--rounds 1 --like data/bag")
    assert report_of("ilfb-gan").selected.mean() == 0.8
    grids = sorted(Path("ilfb-gan").glob("samples-*"))
    assert [Image.open(path).width for path in grids] == [8 * image_size + 18] * 2
    assert Path("ilfb-gan/report.html").read_text().count("data:image/png") == 2
    model = dcgan.build_generator(image_size, channels)
    with safetensors.safe_open("ilfb-gan/generator.safetensors", "pt") as file:
        model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()})
        latents = torch.zeros(2, int(file.metadata()["latent"]))
    assert model(latents).shape == (2, channels, image_size, image_size)


def test_the_discriminator_rejects_a_minority_of_noise(ilfb, tmp_path):
    noise = static(16)
    data = write_tree(tmp_path / "data", wardrobe(stop=80, names=SHOES) | noise)
    ilfb("gan", data, "--scorer discriminator --keep 0.85 --steps 120 --rounds 1")
    assert report_of("ilfb-gan").suspect[list(noise)].all()


def test_a_small_scrape_is_cleaned_with_no_options_and_keeps_its_captions(ilfb, tmp_path):
    rng = np.random.default_rng(0)
    features = rng.normal(np.repeat([1, 0], [140, 10])[:, None], 1, (150, 128))
    names = [f"10_subject/{n:03}.png" for n in range(150)]
    write_tree(write_tree(tmp_path / "data", names), {f"{n[:-3]}txt": b"a photo" for n in names})
    (tmp_path / "data" / names[0]).write_bytes(encoded(photo(0, (400, 40))))
    np.save("f.npy", features)
    assert "Shorter sides: 40 to 64 px" in ilfb("filter data --embeddings f.npy").out
    report = report_of("ilfb-gan")
    assert list(report.index[report.suspect]) == names[140:]
    assert list(report.issues[names[0]]) == ["narrow"]
    ilfb("export ilfb-gan clean")
    assert {path.name for path in Path("clean/10_subject").glob("*.txt")} == {
        f"{n:03}.txt" for n in range(140)
    }


def test_a_tight_group_is_one_cluster_and_is_asked_about(ilfb, tmp_path):
    rng = np.random.default_rng(0)
    features = np.r_[
        rng.normal(2, 1, (190, 32)), rng.normal(2, 1.1, 32) + rng.normal(0, 0.3, (10, 32))
    ]
    data = with_embeddings(tmp_path, features, np.zeros(200))
    result = ilfb("gan", *data)
    assert "two distinct groups, of 95% and 5%" in result.err
    assert "Least typical, but kept" in result.out
    cluster = report_of("ilfb-gan").cluster
    assert list(cluster.index[cluster == cluster["199"]]) == [*map(str, range(190, 200))]
    decide("ilfb-gan/decisions.csv", "ilfb-gan", dict.fromkeys(cluster.index[190:], "drop"))
    assert "ambiguous" not in ilfb("gan", *data).err
