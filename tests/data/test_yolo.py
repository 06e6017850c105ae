"""A YOLO set is what its config says, and an export's config leads to the export alone."""

import shutil

import pytest
import yaml

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making_boxes import boxes_of, splits_of, trainer_finds, tree, written

LINE, NAMES = "0 .5 .5 .4 .4\n", "names: [a, b]\n"


def one_folder(root, more):
    """Five images, of which the lists have four. A training run has left its plots."""
    files = {f"images/train/{n} x.png": None for n in range(5)}
    files |= {f"labels/train/{n} x.txt": LINE for n in range(5)}
    files |= {"runs/detect/train/results.png": None, "runs/detect/train/args.yaml": "val: true"}
    return tree(root, files | {"labels/train.cache": "old labels"} | more)


def two_folders(root, more):
    splits = ["train", "train", "train", "val"]
    files = {f"images/{split}/{n} x.png": None for n, split in enumerate(splits)}
    return tree(root, files | {f"labels/{s}/{n} x.txt": LINE for n, s in enumerate(splits)} | more)


def lists(start, first="a.txt", second="b.txt"):
    lines = [f"{start}images/train/{n} x.png\r\n" for n in range(4)]
    return {first: "".join(lines[:3]), second: "\n" + lines[3]}


FOLDERS, LISTS = "train: images/train\nval: images/val\n", "train: a.txt\nval: b.txt\n"
SETS = {
    "absolute path": lambda d: two_folders(d, {"data.yaml": f"path: {d}\n{FOLDERS}{NAMES}"}),
    "working folder": lambda d: two_folders(d, {"data.yaml": f"path: .\n{FOLDERS}{NAMES}"}),
    "other machine": lambda d: two_folders(
        d, {"x.yml": f"train: C:\\set\\images\\train\nval: /content/images/val/\n{NAMES}"}
    ),
    "datasets folder": lambda d: two_folders(
        d, {"data.yaml": f"path: ../datasets/x\n{FOLDERS}{NAMES}download: https://example.com/x"}
    ),
    "subfolder": lambda d: two_folders(d, {"cfg/x.yaml": f"path: ..\n{FOLDERS}nc: 2"}),
    "names alone": lambda d: two_folders(d, {"data.yaml": NAMES}),
    "lists": lambda d: one_folder(d, {"data.yaml": LISTS + NAMES} | lists("./")),
    "bare lines": lambda d: one_folder(d, {"data.yaml": LISTS + "nc: 2"} | lists("")),
    "absolute lines": lambda d: one_folder(d, {"data.yaml": LISTS + NAMES} | lists(f"{d}/")),
    "foreign lines": lambda d: one_folder(d, {"data.yaml": LISTS + NAMES} | lists("/mnt/set/")),
}


def numbered(found):
    return sorted((name.rpartition("/")[2][0], split) for name, split in found.items())


THREE_AND_ONE = [("0", "train"), ("1", "train"), ("2", "train"), ("3", "val")]


@pytest.mark.parametrize("given", ["folder", "config", "zip", "copy"])
@pytest.mark.parametrize("kind", SETS)
def test_the_config_decides_and_the_export_leads_to_itself(tmp_path, kind, given):
    data, clean = SETS[kind](tmp_path / "data"), tmp_path / "clean"
    config = next(p for p in data.rglob("*.y*ml") if p.stem != "args")
    source = {
        "folder": lambda: data,
        "config": lambda: config,
        "zip": lambda: tmp_path / shutil.make_archive(tmp_path / "set", "zip", data),
        "copy": lambda: shutil.copytree(data, tmp_path / "copy"),
    }[given]()
    assert numbered(splits_of(source)) == THREE_AND_ONE
    assert (
        read_samples(Source(source))
        .location(0)
        .is_relative_to(data if source == config else source)
    )
    written(source, clean, without=["images/train/1 x.png"])
    [exported] = (p for p in clean.rglob("*.y*ml") if p.stem != "args")
    if "names" in exported.read_text():
        found = trainer_finds(exported)
        assert {k: [p.name[0] for p in own] for k, own in found.items()} == {
            "train": ["0", "2"],
            "val": ["3"],
        }
        assert all(path.is_relative_to(clean) for own in found.values() for path in own)
    assert "download" not in exported.read_text() and not [*clean.rglob("*.cache")]
    shutil.rmtree(data)
    assert numbered(splits_of(exported)) == [THREE_AND_ONE[n] for n in (0, 2, 3)]


def test_a_config_may_lie_far_from_its_images(tmp_path):
    data = one_folder(tmp_path / "far/data", {})
    files = {"x.yaml": LISTS + NAMES, "notes.md": "private"} | lists(f"{data}/")
    config = tree(tmp_path / "project", files) / "x.yaml"
    assert splits_of(config)["images/train/3 x.png"] == "val"
    written(config, clean := tmp_path / "clean")
    assert [len(own) for own in trainer_finds(clean / "x.yaml").values()] == [3, 1]
    assert not (clean / "notes.md").exists()


def test_an_archive_leads_to_no_file_outside_it(tmp_path):
    data = two_folders(tmp_path / "data", {})
    tree(tmp_path / "sent", {"data.yaml": f"path: {data}\n{FOLDERS}{NAMES}"})
    packed = tmp_path / shutil.make_archive(tmp_path / "sent", "zip", tmp_path / "sent")
    with pytest.raises(InputError, match="No image was found"):
        read_samples(Source(packed))


@pytest.mark.parametrize("given", ["", "obj.data"])
def test_darknets_files_give_the_splits_and_the_classes(tmp_path, given):
    config = (
        "classes = 3\ntrain = data/a.txt\nvalid = data/b.txt\nnames = data/x.names\neval=coco\n"
    )
    files = {"obj.data": config, "x.names": "\ncat\ndog\n", "labels/train/0 x.txt": "2 .5 .5 .1 .1"}
    data = one_folder(tmp_path / "data", files | lists("data/"))
    samples = read_samples(Source(data / given))
    assert (samples.labels[0], samples.splits) == ("dog", ["train"] * 3 + ["valid"])
    written(data / given, clean := tmp_path / "clean", labels={samples.ids[1]: "owl"})
    assert (clean / "obj.data").read_text() == config.replace("data/", "").replace("3", "4")
    assert (clean / "b.txt").read_text().split("\n")[1] == "./images/train/3 x.png"
    assert read_samples(Source(clean)).labels[:2] == ["dog", "owl"]


def test_a_split_that_the_config_leaves_out_is_read_from_its_folder(tmp_path):
    more = {"images/test/9.png": None, "labels/test/9.txt": LINE, "runs/val/plot.png": None}
    data = two_folders(tmp_path, more | {"data.yaml": f"{FOLDERS}test: nowhere\n{NAMES}"})
    assert numbered(splits_of(data)) == [*THREE_AND_ONE, ("9", "test")]
    warnings = " ".join(read_samples(Source(data)).warnings)
    assert "gives nowhere as test" in warnings and "1 image, such as runs/val/plot.png" in warnings


@pytest.mark.parametrize("train", ["a.txt", "images"])
def test_an_image_in_two_splits_has_a_row_in_each_and_can_leave_one(tmp_path, train):
    files = {"data.yaml": f"train: {train}\nval: b.txt\n{NAMES}"} | lists("./")
    data = one_folder(tmp_path / "data", files | {"a.txt": files["a.txt"] + files["b.txt"]})
    found, name = splits_of(data), "images/train/3 x.png"
    assert (found[name], found[f"{name}#2"]) == ("val", "train")
    written(data, clean := tmp_path / "clean", without=[f"{name}#2"])
    found = trainer_finds(clean / "data.yaml")
    assert found["val"] == [clean / name] and clean / name not in found["train"]
    assert (clean / "labels/train/3 x.txt").read_text() == LINE


def test_keys_that_repeat_each_other_are_one_split(tmp_path):
    data = two_folders(tmp_path, {"data.yaml": f"{FOLDERS}test: images/val\n{NAMES}"})
    assert numbered(splits_of(data)) == THREE_AND_ONE
    (data / "data.yaml").write_text(f"train: images/train\nval: images/train\n{NAMES}")
    assert numbered(splits_of(data)) == THREE_AND_ONE[:3]
    flat = {"images/0.png": None, "labels/0.txt": LINE}
    tree(tmp_path / "my_val_run", flat | {"data.yaml": f"train: images\nval: images\n{NAMES}"})
    assert splits_of(tmp_path / "my_val_run") == {"images/0.png": "train"}


def test_several_configs_are_several_sets(tmp_path):
    files = {
        "one.yaml": FOLDERS + NAMES,
        "two.yaml": f"train: images/val\nval: images/train\n{NAMES}",
    }
    data = two_folders(tmp_path / "data", files)
    with pytest.raises(InputError, match=r"one\.yaml, two\.yaml\. Give one"):
        read_samples(Source(data))
    assert "two.yaml" in written(data / "one.yaml", tmp_path / "clean")[0]
    assert not (tmp_path / "clean/two.yaml").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("names: []", "gives no classes"),
        ("names: [[a]]", "gives no classes"),
        ("names: [a]\nx: " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nnames: *b", "an alias"),
        ('names: ["\\ud800"]', "no character"),
    ],
    ids=range(5),
)
def test_a_config_that_cannot_be_right_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_samples(Source(two_folders(tmp_path, {"data.yaml": text})))


def test_shapes_that_share_a_box_are_valid(tmp_path):
    crossing = "0 .1 .15 .15 .1 .9 .85 .85 .9\n0 .85 .1 .9 .15 .15 .9 .1 .85\n"
    again = "0 .1 .15 .15 .1 .9 .85 .851 .9\n"
    poses = "1 .5 .5 .2 .2 .45 .5 2 .5 .5 2\n1 .5 .5 .2 .2 .55 .5 2 0 0 0\n"
    files = {"labels/train/0 x.txt": crossing + again + poses + "0 .3 .3 .001 .2"}
    placed = boxes_of(two_folders(tmp_path, files)).placed[:6]
    assert [each.broken for each in placed] == [
        None,
        None,
        "drawn twice: repeats box 0",
        *[None] * 3,
    ]
    assert placed[3].corners == pytest.approx((38.4, 25.6, 57.6, 38.4))


def test_a_box_larger_than_its_image_is_cut_so_that_a_trainer_takes_the_image(tmp_path):
    data = two_folders(tmp_path / "data", {"labels/train/0 x.txt": "0 .5 .5 1.2 .4\r\n" + LINE})
    written(data, tmp_path / "clean")
    text = (tmp_path / "clean/labels/train/0 x.txt").read_bytes().decode()
    assert text == "0 0.500000 0.500000 1.000000 0.400000\r\n" + LINE


def test_a_new_class_goes_at_the_end_and_other_keys_stay(tmp_path):
    config = f"{FOLDERS}names: {{0: no, 1: b}}\nnc: 2\nkpt_shape: [1, 2]"
    data = two_folders(tmp_path / "data", {"data.yaml": config})
    written(data, tmp_path / "clean", labels={"images/val/3 x.png#0": "é"})
    values = yaml.safe_load((tmp_path / "clean/data.yaml").read_bytes())
    assert values["names"] == {0: "no", 1: "b", 2: "é"}
    assert (values["nc"], values["kpt_shape"]) == (3, [1, 2])


@pytest.mark.parametrize("stale", ["../other/images", "/data/other/images"])
def test_a_path_that_leads_nowhere_is_not_cut_until_it_holds_the_other_splits(tmp_path, stale):
    data = two_folders(tmp_path, {"data.yaml": f"{FOLDERS}test: {stale}\n{NAMES}"})
    assert numbered(splits_of(data)) == THREE_AND_ONE
    assert f"gives {stale} as test" in read_samples(Source(data)).warnings[0]


def test_label_files_that_no_image_has_are_counted(tmp_path):
    data = two_folders(tmp_path, {"data.yaml": FOLDERS + NAMES})
    (data / "labels/val").rename(data / "labels/valid")
    assert "boxes of 1 label file" in read_samples(Source(data)).warnings[0]
    (data / "labels").rename(data / "boxes")
    with pytest.raises(InputError, match="No image has the boxes of 4 label files"):
        read_samples(Source(data))


def test_lists_of_classes_must_agree_and_all_gain_a_new_class(tmp_path):
    lists = {"labels/train/classes.txt": "cat\ndog", "labels/val/classes.txt": "cat"}
    data = two_folders(tmp_path / "data", lists)
    written(data, tmp_path / "clean", labels={"images/val/3 x.png#0": "owl"})
    assert {(tmp_path / "clean" / name).read_text() for name in lists} == {"cat\ndog\nowl\n"}
    (data / "labels/val/classes.txt").write_text("dog\ncat")
    with pytest.raises(InputError, match="number the classes differently"):
        read_samples(Source(data))


def test_a_list_that_no_config_names_follows_the_export_too(tmp_path):
    data = tmp_path / "data"
    two_folders(data, {"all.txt": "".join(f"{data}/images/train/{n} x.png\n" for n in range(2))})
    written(data, tmp_path / "clean", without=["images/train/0 x.png"])
    assert (tmp_path / "clean/all.txt").read_text() == "./images/train/1 x.png\n"


def test_a_subset_may_have_any_name_and_a_config_may_have_a_twin(tmp_path):
    config = f"train: a.txt\nnight: night.txt\n{NAMES}"
    files = {"a.yaml": config, "colab.yaml": f"path: /content/x\n{config}"}
    data = one_folder(tmp_path, files | lists("./", second="night.txt"))
    assert [*splits_of(data).values()] == ["train"] * 3 + ["night"]
