"""In these shards a number stands for an image, so a row is an image's number and its label."""

import pytest

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.settings import Source
from making import write_tree
from making_archives import content_of, write_tar

IMAGES = {content_of(n): n for n in range(10)}
BOTH = [(0, "a"), (1, "b")]


def rows(path, **options):
    samples = read_samples(Source(path, **options))
    images = (IMAGES[read_bytes(where)] for where in samples.locations())
    return list(zip(images, samples.labels, strict=True))


def members(text):
    """`0.jpg=1` is image 1, and `0.cls=a` is a text. A .json file gets the text as its label."""
    pairs = (word.split("=") for word in text.split())
    return [
        (n, {"label": v} if n.lower().endswith("json") else int(v) if v.isdigit() else v)
        for n, v in pairs
    ]


DEPTH = "0.cls=a 0.depth.png=8 0.jpg=0 1.cls=b 1.depth.png=9 1.jpg=1"
SHARDS = {
    "depth maps first": (DEPTH, BOTH),
    "a depth map without its photo": (f"{DEPTH} 2.cls=a 2.depth.png=7", BOTH),
    "a named photo": ("0.mask.png=8 0.rgb.jpg=0 0.label.cls=a 1.rgb.jpg=1 1.label.cls=b", BOTH),
    "mixed extensions and cases": ("0.JPG=0 0.CLS=a 1.png=1 1.Cls=b", BOTH),
    "dots in names": ("img.001.jpg=0 img.001.cls=a img.002.jpg=1 img.002.cls=b", BOTH),
    "dots, and labels first": ("i.1.json=a i.2.json=b i.2.jpg=1 i.1.jpg=0", BOTH),
    "dots, and a label missing": ("i.1.jpg=0 i.2.jpg=1 i.2.cls=b", [(0, None), (1, "b")]),
    "dots, and depth maps": ("i.x.d.png=8 i.x.jpg=0 i.x.cls=a i.y.jpg=1 i.y.cls=b", BOTH),
    "a name that begins another": ("1.5.cls=a 1.5.jpg=0 1.cls=b 1.jpg=1", BOTH),
    "labels named after the file": (
        "i.x.jpg=0 i.x.jpg.cls=a i.y.jpg=1 i.y.jpg.json=b i.y.jpg.cls=b",
        [(0, None), (1, "b")],
    ),
    "members that lie apart": ("0.jpg=0 1.jpg=1 1.cls=b 0.cls=a", BOTH),
    "a key that comes again": (
        "0.jpg=0 0.cls=a 1.jpg=1 1.cls=b 0.jpg=2 0.cls=c",
        [*BOTH, (2, "c")],
    ),
    "one name in two folders": ("x/0.jpg=0 x/0.cls=a y/0.jpg=1 y/0.cls=b", BOTH),
    "cls2": ("0.jpg=0 0.cls2=a 1.jpg=1 1.cls2=b", BOTH),
    "cls before cls2": ("0.jpg=0 0.cls=a 0.cls2=x 1.jpg=1 1.cls2=y 1.cls=b", BOTH),
    "a Mac's extra files": ("._0.jpg=x 0.jpg=0 ._0.cls=x 0.cls=a 1.jpg=1 1.cls=b", BOTH),
}


@pytest.mark.parametrize("kind", SHARDS)
def test_each_photo_gets_its_own_label_and_every_member_is_counted(tmp_path, kind):
    text, expected = SHARDS[kind]
    shard = write_tar(tmp_path / "0.tar", members(text))
    assert rows(tmp_path) == rows(shard) == expected
    samples = read_samples(Source(shard))
    in_rows = sum(len(sample.places) for sample in samples.layout.samples)
    assert in_rows + samples.ignored.total() == len(text.split())


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("0.left.jpg=0 0.right.jpg=1 0.cls=a", {}, "left.jpg, right.jpg. Choose one with --image-"),
        ("0.png=0 0.jpg=1 0.cls=a", {}, "png, jpg. Choose one with --image-column"),
        ("v.1.jpg=0 v.2.jpg=1 v.cls=a", {}, "--image-column"),
        ("0.jpg=0 0.fine.cls=a 0.coarse.cls=b", {}, "fine.cls, coarse.cls. Choose one with --lab"),
        ("0.jpg=0 0.jpg=1 0.cls=a 0.cls=b", {}, "several members of one name for the key '0'"),
        ("0.jpg=0 0.cls=a 1.jpg=1 1.cls=b 0.cls=b", {}, "several members of one name"),
        ("0.npy=x 0.cls=a", {}, "hold no images. They have: npy, cls"),
        (DEPTH, {"image_column": "mask"}, "no member 'mask'. They have: cls, depth.png, jpg"),
        (DEPTH, {"label_column": "kind"}, "no member or .json key 'kind'"),
    ],
)
def test_shards_that_can_be_read_in_two_ways_are_refused(tmp_path, text, options, cause):
    write_tar(tmp_path / "0.tar", members(text))
    with pytest.raises(InputError, match=cause):
        rows(tmp_path, **options)


def test_options_choose_the_members(tmp_path):
    shard = write_tar(tmp_path / "0.tar", members(f"{DEPTH} 0.txt=x 1.txt=y"))
    for name in ("depth.png", "depth", ".DEPTH.png"):
        assert rows(shard, image_column=name) == [(8, "a"), (9, "b")]
    assert rows(shard, label_column="txt") == [(0, "x"), (1, "y")]
    assert "2 more images" in read_samples(Source(shard)).warnings[0]


def test_shards_with_no_labels_name_the_members_that_could_hold_them(tmp_path):
    write_tar(tmp_path / "0.tar", members("0.jpg=0 0.txt=a"))
    said = read_samples(Source(tmp_path)).description
    assert "no labels. --label-column can name a .json key, or one of: jpg, txt" in said


def test_img2datasets_tables_and_a_teaser_lie_beside_the_shards(tmp_path):
    for n in range(2):
        text = " ".join(f"{k}.jpg={k + 3 * n} {k}.txt=words {k}.json={'ab'[n]}" for k in range(3))
        write_tar(tmp_path / f"0000{n}.tar", members(text))
        write_tree(tmp_path, {f"0000{n}.parquet": b"", f"0000{n}_stats.json": b"{}"})
    write_tree(tmp_path, ["teaser.png"])
    assert rows(tmp_path) == [(n, "ab"[n // 3]) for n in range(6)]
    assert read_samples(Source(tmp_path)).ignored.total() == 5


def test_odd_json_gives_a_counted_row(tmp_path):
    texts = ["[" * 5000 + "]" * 5000, '{"label": "a\\ud800", "\\udc00": 1}', '["ab"]']
    texts += ['{"label": 3.0}', '{"label": 3}', '{"label": NaN}']
    pairs = ({f"{n}.jpg": n, f"{n}.json": text}.items() for n, text in enumerate(texts))
    samples = read_samples(Source(write_tar(tmp_path / "0.tar", [m for p in pairs for m in p])))
    assert samples.labels == [None, "a\\ud800", None, "3", "3", None]
    assert "2 members" in samples.warnings[0] and "0.json, 2.json" in samples.warnings[0]


def labelled(folder, records, classes=None):
    pairs = [(f"{n}.jpg", n) for n in range(len(records))]
    pairs += [(f"{n}.json", record) for n, record in enumerate(records)]
    pairs += [(f"{n}.cls", text) for n, text in enumerate(classes or ())]
    return write_tar(folder / "0.tar", pairs)


@pytest.mark.parametrize(
    ("values", "kind", "labels"),
    [
        ([[0, 1, 0], [1, 0, 1]], "tags", [("1",), ("0", "2")]),
        ([[8, 1, 1], [1, 1, 8]], "votes", [("0",), ("2",)]),
        ([[3, 5], ["3.0"]], "tags", [("3", "5"), ("3",)]),
        ([1, "1.0", 2, "nan"], "classes", [("1",), ("1",), ("2",), ()]),
    ],
)
def test_lists_and_numbers_are_read_as_in_a_manifest(tmp_path, values, kind, labels):
    samples = read_samples(Source(labelled(tmp_path, [{"label": each} for each in values])))
    assert samples.annotation_type.plural == kind
    assert [samples.annotation_type.names_in(each) for each in samples.labels] == labels


@pytest.mark.parametrize("listed", [[1, 2], []])
def test_a_class_member_outweighs_a_list(tmp_path, listed):
    shard = labelled(tmp_path, [{"labels": listed}] * 4, ["1", "1.0", "2", "nan"])
    assert read_samples(Source(shard)).labels == ["1", "1", "2", None]


MANIFESTS = {
    "labels.csv": "image,label\nimages/0.png,a\nimages/1.png,b\n",
    "metadata.csv": "file_name,label\nimages/0.png,a\nimages/1.png,b\n",
    "train.txt": "images/0.png a\nimages/1.png b\n",
    "boxes.csv": "image,label,xmin,ymin,xmax,ymax\n"
    + "".join(f"images/{n}.png,{name},1,1,6,6\n" for n in range(2) for name in "ab"),
    "coco.json": {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 12, "height": 8} for n in range(2)],
        "annotations": [
            {"id": n, "image_id": n, "category_id": n, "bbox": [1, 1, 5, 5]} for n in range(2)
        ],
        "categories": [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}],
    },
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_tar_with_a_manifest_is_read_like_its_folder(tmp_path, name):
    files = {f"set/{name}": MANIFESTS[name]}
    for n in range(2):
        files |= {f"set/images/{n}.png": n, f"set/images/{n}.json": {"exif": 1}}
    write_tree(tmp_path / "folder", {path: content_of(each) for path, each in files.items()})
    packed = read_samples(Source(write_tar(tmp_path / "set.tar", files)))
    folder = read_samples(Source(tmp_path / "folder"))
    assert (packed.format, packed.ids, packed.labels) == (folder.format, folder.ids, folder.labels)
    assert set(packed.labels) == {"a", "b"}


def test_a_table_for_each_sample_is_no_manifest(tmp_path):
    text = "0.jpg=0 0.json=a 0.csv=x 1.jpg=1 1.json=b 1.csv=x"
    assert rows(write_tar(tmp_path / "0.tar", members(text))) == BOTH
