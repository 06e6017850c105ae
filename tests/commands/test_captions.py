"""Captions: where they are found, which are called wrong, and their export. Also --about."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from cleanlab_lite import InputError, export, filter_corpus, gate
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.settings import Source
from making import decide, encoded, photo, report_of, summary_of, wardrobe, write_tree
from reviewing import card, open_tab

THREE = {"a": "A cat, asleep.", "b": "Zwei Hunde über 5", "c": None}
RIGHT = {
    "bag": "a grey photo of a handbag on a black background",
    "sneaker": "a grey photo of a sneaker on a black background",
    "trouser": "a grey photo of a pair of trousers on a black background",
}
WRONG = "A yellow school bus is driving down a busy city street."
UNJUDGED = [
    *("ohwx", "1047", "bus, yellow, city street, traffic, outdoors", "my favourite of the day"),
    *("Ein gelber Schulbus fährt in der Stadt.", "Kuning bus sekolah in jalanan ramai sekali"),
]


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def layouts():
    """By name: the files of a set whose three images have the captions `THREE`."""
    images = {f"{name}.png": encoded(photo(seed)) for seed, name in enumerate(THREE)}
    own = {name: text for name, text in THREE.items() if text}
    frame = pd.DataFrame({"file_name": [*images], "text": [*THREE.values()]})
    texts = {f"{name}.txt": f"\ufeff{text}\r\n".encode() for name, text in own.items()}
    records = {f"{n}.json": json.dumps({"caption": text}).encode() for n, text in THREE.items()}
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in THREE],
        "annotations": [{"image_id": n, "caption": text} for n, text in own.items()],
    }
    kohya = {name: {"caption": text, "tags": "x, y"} for name, text in own.items()}
    table = frame.rename(columns={"text": "Caption"}).to_csv(index=False, sep=";").encode()
    beside = {
        "txt": texts,
        "caption": {"a.txt": b"tags, here"} | {f"{n}.CAPTION": t.encode() for n, t in own.items()},
        "png.txt": {f"{name}.png.txt": text.encode() for name, text in own.items()},
        "json": records,
        "metadata": {"metadata.jsonl": frame.to_json(orient="records", lines=True).encode()},
        "table": {"captions.csv": table},
        "flickr": {"captions.txt": table},
        "coco": {"annotations/captions_all.json": json.dumps(coco).encode()},
        "absolute": {
            "meta.json": json.dumps({f"D:\\set\\{n}.png": x for n, x in kohya.items()}).encode()
        },
        "apart": {f"captions/{name}": text for name, text in texts.items()},
        "sparse column": texts | {"metadata.csv": b"file_name,alt\na.png,logo\nb.png,\nc.png,\n"},
        "numbered": {
            "metadata.csv": frame.assign(caption_id=[1, 2, 3], en_caption=frame.text)
            .drop(columns="text")
            .to_csv(index=False)
            .encode()
        },
        "kohya": {"meta_cap.json": json.dumps(kohya).encode()},
    }
    shards = {"shards": texts, "shard keys": records}
    return {name: images | more for name, more in beside.items()} | {
        name: {"part-000.tar": tar(dict(sorted((images | more).items())))}
        for name, more in shards.items()
    }


def captions_in(data, **options):
    return read_samples(Source(Path(data), **options), labels=False).captions


def quick_filter(data, out, count=12, **options):
    """With no backbone and no text model."""
    features = [[1, n / 100] for n in range(count)]
    return filter_corpus(data, out, embeddings=features, keep=1.0, text_model="none", **options)


@pytest.mark.parametrize("name", layouts())
def test_captions_are_found_wherever_they_lie(name, tmp_path):
    data = write_tree(tmp_path / "data", layouts()[name])
    found = captions_in(data)
    assert (found.texts, found.warnings) == ([*THREE.values()], [])
    assert not any(captions_in(data, caption_column="none").texts)
    if not name.startswith("shard"):
        assert captions_in(shutil.make_archive(tmp_path / "a", "zip", data)).texts == found.texts


def test_a_column_is_named_and_the_rows_of_one_image_are_joined(tmp_path):
    write_tree(tmp_path, ["a.png", "b.png"])
    lines = [
        "image,notes",
        "a.png,A cat is on a mat",
        "b.png,A dog is in a fog",
        "a.png,It has a hat on",
    ]
    (path := tmp_path / "set.csv").write_text("\n".join(lines))
    assert "these columns hold sentences: notes" in captions_in(path).warnings[0]
    wanted = ["A cat is on a mat\nIt has a hat on", "A dog is in a fog"]
    assert captions_in(path, caption_column="Notes").texts == wanted
    with pytest.raises(InputError, match=r"no captions under 'note'.*There are: notes"):
        captions_in(path, caption_column="note")


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"a.txt": "A cat".encode("utf-16")}, "not UTF-8: a.txt"),
        ({"captions.csv": b"image,caption\nother.png,A cat\n"}, "read from captions.csv"),
        ({"captions.json": b"[{"}, "read from captions.json"),
    ],
)
def test_captions_that_cannot_be_read_are_named(tmp_path, files, named):
    found = captions_in(write_tree(tmp_path, {"a.png": encoded(photo(0))} | files))
    assert found.texts == [None] and named in found.warnings[0]


def test_boxes_are_no_captions_and_a_name_that_two_images_have_belongs_to_neither(tmp_path):
    write_tree(tmp_path, ["x/a.png", "y/a.png", "y/b.png"])
    listed = {"captions.csv": b"image,caption\na.png,one\nb,two\n", "x/a.txt": b"0 0.5 0.5 0.1 0.1"}
    assert captions_in(write_tree(tmp_path, listed)).texts == [None, None, "two"]


@pytest.mark.parametrize("source", ["beside", "metadata", "shards"])
def test_every_format_carries_the_captions(tmp_path, source):
    images = {f"{n}.png": encoded(photo(n)) for n in range(11)} | {
        "0.jpg": encoded(photo(11), "JPEG")
    }
    captions = {name: f'=Shot "{name}",\nof a cat' for name in images if name != "5.png"}
    beside = {f"{name}.txt": text.encode() for name, text in captions.items()}
    lines = (json.dumps({"file_name": name, "text": captions.get(name)}) for name in images)
    members = {f"{n}{Path(name).suffix}": data for n, (name, data) in enumerate(images.items())}
    members |= {f"{n}.txt": captions[x].encode() for n, x in enumerate(images) if x in captions}
    files = {
        "beside": images | beside,
        "metadata": images | {"metadata.jsonl": "\n".join(lines).encode()},
        "shards": {"part-000.tar": tar(members)},
    }
    result = quick_filter(write_tree(tmp_path / "data", files[source]), tmp_path / "out")
    wanted = {images[name]: captions.get(name) for name in images}
    ways = {"own": None, "a.parquet": None, "b.csv": None, "folder": "folder", "tars": "webdataset"}
    for name, form in ways.items():
        export(result, tmp_path / name, format=form)
        samples = read_samples(Source(tmp_path / name), labels=False)
        assert (
            dict(zip(map(read_bytes, samples.locations()), samples.captions.texts, strict=True))
            == wanted
        ), name
    for table in (pd.read_parquet(tmp_path / "a.parquet"), pd.read_csv(tmp_path / "b.csv")):
        assert table.caption.count() == 11


def test_new_splits_of_a_folder_keep_the_captions_of_its_list(tmp_path):
    data = write_tree(tmp_path / "data", [f"{n}.png" for n in range(12)])
    (data / "meta_cap.json").write_text(json.dumps({n: {"caption": f"No. {n}"} for n in range(12)}))
    rows = pd.DataFrame({"id": [f"{n}.png" for n in range(12)], "embedding": [*np.eye(12)]})
    result = filter_corpus(data, tmp_path / "out", embeddings=rows, keep=1.0)
    export(result, tmp_path / "new", split="50,50")
    written = {path.stem: path.read_text() for path in (tmp_path / "new").glob("*/*.txt")}
    assert written == {str(n): f"No. {n}" for n in range(12)}


def test_a_labelled_set_carries_its_captions_and_loses_no_image_for_them(ilfb, scanned, tmp_path):
    data = Path(shutil.copytree(scanned / "data", tmp_path / "data"))
    (data / "train/bag/bag-9.txt").write_text(WRONG)
    ilfb("export", shutil.copytree(scanned / "out", tmp_path / "out"), "a.parquet --data data")
    assert pd.read_parquet("a.parquet").caption.dropna().tolist() == [WRONG]


@pytest.fixture(scope="module")
def captioned(tmp_path_factory, own_cache):
    """Each bag-2x has a wrong caption, and each sneaker-2x one that cannot be judged."""
    home, files = tmp_path_factory.mktemp("captioned"), {}
    for name, content in wardrobe().items():
        kind, number = Path(name).stem.split("-")
        odd = {"bag": [WRONG] * 3, "sneaker": UNJUDGED}.get(kind, [])
        caption = dict(enumerate(odd, 20)).get(int(number), RIGHT[kind])
        files |= {f"{kind}-{number}.png": content, f"{kind}-{number}.txt": caption.encode()}
    for number, caption in ((1, b"a photo of a thing to wear"), (2, None), (3, WRONG.encode())):
        image = Image.open(io.BytesIO(files[f"trouser-{number}.png"]))
        files[f"t{number}.png"] = encoded(image.resize((56, 56), Image.Resampling.BICUBIC))
        files |= {f"t{number}.txt": caption} if caption else {}
    filter_corpus(write_tree(home / "data", files), home / "out", keep=1.0)
    return home


MISCAPTIONED = {"bag-20.png", "bag-21.png", "bag-22.png", "t3.png"}


def test_only_wrong_captions_are_flagged_and_the_better_of_duplicates_stays(captioned, tmp_path):
    out = shutil.copytree(captioned / "out", tmp_path / "out")
    report = report_of(out)
    assert {name for name, own in report.issues.items() if "caption" in own} == MISCAPTIONED
    assert report.caption["bag-20.png"] == WRONG and report.caption_prob["bag-20.png"] < 0.05
    assert report.caption_prob[[f"sneaker-{20 + n}.png" for n in range(6)]].isna().all()
    assert (summary_of(out)["captions"]["found"], summary_of(out)["ignored"]) == (92, 0)
    export(out, tmp_path / "clean")
    reasons = pd.read_csv(tmp_path / "clean/changes.csv").set_index("id").reason.to_dict()
    assert reasons == dict.fromkeys(MISCAPTIONED, "caption") | {
        f"t{n}.png": f"duplicate: trouser-{n}.png is kept" for n in (1, 2)
    }
    assert not (tmp_path / "clean/bag-20.txt").exists()
    assert export(out, tmp_path / "all", keep_issue="caption")["changes"] == {
        "dropped (duplicate)": 3
    }


def test_only_keep_brings_a_wrong_caption_back_in_both_pages(captioned, tmp_path, page, serve):
    out = Path(shutil.copytree(captioned / "out", tmp_path / "out"))
    for address in ((out / "report.html").as_uri(), serve(out).address):
        page.goto(address)
        open_tab(page, "caption")
        expect(card(page, "bag-20.png").locator(".caption")).to_have_text(WRONG)
        card(page, "bag-20.png").get_by_text("Keep", exact=True).click()
        expect(page.locator("#plan")).to_contain_text("3 with a wrong caption")
        page.fill("#search", "bag-21")
        expect(page.locator(".card")).to_have_count(1)
        card(page, "bag-21.png").get_by_text("Keep", exact=True).click()  # It is wanted.
        expect(page.locator("#tally")).to_have_text("2 decided")
        expect(page.locator("#plan")).to_contain_text("Write 88 of 93 images. Leave out 3 with a")
    assert export(out, tmp_path / "clean")["written"] == 88


def test_an_edited_caption_needs_a_new_scan_and_then_fails_the_gate(captioned, tmp_path):
    data, out = Path(shutil.copytree(captioned / "data", tmp_path / "data")), tmp_path / "out"
    baseline = tmp_path / "baseline.json"
    assert gate(filter_corpus(data, out, keep=1.0), baseline=baseline, update_baseline=True)
    (data / "trouser-9.txt").write_text(WRONG)
    with pytest.raises(InputError, match=r"1 with another caption \(trouser-9.png\)"):
        export(out, tmp_path / "clean")
    checks = gate(filter_corpus(data, out, keep=1.0), baseline=baseline).checks
    assert {c.rule: [x.id for x in c.cases] for c in checks if not c.passed} == {
        "caption": ["trouser-9.png"]
    }


def test_dropping_an_image_for_its_caption_rejects_no_other(captioned, tmp_path):
    before = filter_corpus(captioned / "data", tmp_path / "out").to_pandas().set_index("id")
    decide(tmp_path / "out/decisions.csv", tmp_path / "out", dict.fromkeys(MISCAPTIONED, "drop"))
    after = filter_corpus(captioned / "data", tmp_path / "out").to_pandas().set_index("id")
    assert after.inlier_prob.drop(MISCAPTIONED).equals(before.inlier_prob.drop(MISCAPTIONED))


def test_the_terminal_lists_the_worst_captions(captioned, ilfb):
    shown = ilfb("filter", captioned / "data").out.partition("Wrong captions, worst first")[2]
    report = report_of("ilfb-gan")
    worst = report.caption_prob.idxmin()
    assert shown.splitlines()[2].split()[1:4] == [worst, *report.caption[worst].split()[:2]]


def test_captions_that_cannot_be_checked_are_said_to_be_so(captioned, ilfb):
    shown = ilfb("filter", captioned / "data", "--text-model none").out
    assert "Captions: 92 found, and none checked." in shown
    assert "not checked" in ilfb("gate ilfb-gan --max-issues caption=0", code=3).out


def test_about_keeps_the_smaller_part_and_may_be_repeated(ilfb, tmp_path):
    write_tree(tmp_path / "data", wardrobe())

    def kept(*texts):
        ilfb("filter data", *(word for text in texts for word in ("--about", Path(text))))
        report = report_of("ilfb-gan")
        return report.selected.groupby(report.index.str.partition("/").get_level_values(0)).mean()

    shares = kept("a photo of a sneaker")
    assert shares["sneaker"] >= 0.9 and shares[["bag", "trouser"]].max() <= 0.1
    shares = kept("a photo of a sneaker", "a photo of trousers")
    assert shares[["sneaker", "trouser"]].min() >= 0.9 and shares["bag"] <= 0.2
    shown = ilfb("filter data --about", Path("a red tractor in a field"))
    assert "Hardly any image fits --about" in shown.err


@pytest.mark.parametrize(
    "options", [{"text_model": "none"}, {"scorer": "discriminator", "keep": 0.5}, {"about": " 1 "}]
)
def test_about_is_refused_where_it_cannot_be_read(tmp_path, options):
    with pytest.raises(InputError, match="--about"):
        filter_corpus(tmp_path, tmp_path / "out", **{"about": "a cat"} | options)
