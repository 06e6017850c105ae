import contextlib
import csv
import json
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.table.files.csv_file import read_csv, write_csv
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import held_out
from making import encoded, photo, write_tree

FILES = ["a.png", "b.png", "c.png"]
ONE, TWO = encoded(photo(0)), encoded(photo(1))


def read(path, **options):
    return read_samples(Source(path, **options))


def parquet(path, metadata=None, **columns):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns, metadata=metadata), path)
    return path


def class_label(names):
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    return {"huggingface": json.dumps({"info": {"features": features}})}


@pytest.mark.parametrize(
    ("images", "ids"),
    [
        (["x/1.png", "x\\2.png"], ["x/1.png", "x/2.png"]),
        ([ONE, TWO], ["0", "1"]),
        (
            [{"bytes": ONE, "path": "x/2.png"}, {"bytes": None, "path": "x/2.png"}],
            ["x/2.png", "x/2.png#2"],
        ),
    ],
    ids=["paths", "bytes", "bytes win over the path"],
)
def test_images_are_read_in_every_form(tmp_path, images, ids):
    write_tree(tmp_path, {"x/1.png": ONE, "x/2.png": TWO})
    samples = read(parquet(tmp_path / "m.parquet", image=images, label=["a", "b"]))
    assert samples.ids == ids
    assert WholeImages(samples, SILENT).hashes == [sha256(ONE), sha256(TWO)]


def test_paths_start_at_the_image_root_and_a_miss_shows_what_was_tried(tmp_path):
    write_tree(tmp_path / "store", FILES)
    path = parquet(tmp_path / "m.parquet", image=FILES, label=list("abc"))
    assert len(WholeImages(read(path, image_root=tmp_path / "store"), SILENT).readable_rows()) == 3
    with pytest.raises(InputError, match=f"no file at {tmp_path}/a.png.*--image-root"):
        WholeImages(read(path), SILENT).require_mostly_readable()


def test_web_addresses_are_never_fetched(tmp_path):
    path = parquet(tmp_path / "m.parquet", url=["http://example.invalid/a.png"], label=["a"])
    with pytest.raises(InputError, match="download the images first"):
        WholeImages(read(path), SILENT).require_mostly_readable()


@pytest.mark.parametrize(
    ("labels", "metadata", "names"),
    [
        ([1, 0, -1], class_label(["cat", "dog"]), ["dog", "cat", None]),
        ([1, 0, -1], None, ["1", "0", "-1"]),
        ([3.0, float("nan"), 10.0], None, ["3", None, "10"]),
        (["a", "", None], None, ["a", None, None]),
        ([True, False, None], None, ["True", "False", None]),
        (pa.array(["b", "a", "b"]).dictionary_encode(), None, ["b", "a", "b"]),
    ],
)
def test_labels_become_names(tmp_path, labels, metadata, names):
    assert (
        read(parquet(tmp_path / "m.parquet", metadata, image=FILES, label=labels)).labels == names
    )


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"label": [{"a": 1}] * 3}, "nested values"),
        ({"label": [0.31, 2.5, 7.25]}, "continuous target, which is not supported"),
        (
            {"breed": list("abc"), "species": list("abc")},
            "breed, species. Pick one with --label-column",
        ),
    ],
)
def test_unusable_labels_are_refused(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(parquet(tmp_path / "m.parquet", image=FILES, **columns))


CLEAN = "image,label\na.png,007\nb.png,None\nc.png,NA\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        "\n" + CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("image,label", '"Image","Label"'),
        CLEAN.partition("\n")[2],
        "My pets\nSaved today, at noon\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# From the lab, unchecked\n" + CLEAN.replace("b.png", "# Later\nb.png"),
        "# From the lab, unchecked\n" + CLEAN.partition("\n")[2],
        "#" + CLEAN,
    ],
)
def test_a_csv_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    samples = read(tmp_path / "m.csv")
    assert (samples.ids, samples.labels) == (FILES, ["007", "None", "NA"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", b"image,note\na.png,blurred\n", "It has: note. Pick one"),
        ("m.json", b'{"images": []}', "not a JSON array"),
        ("m.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("m.csv", CLEAN.encode() + b"d.png,tabby,cat\n", "line 5, has 3 cells"),
        ("m.csv", CLEAN.encode() + b'"d.png,cat\n', "quotes"),
        ("m.csv", b"image,label\n", "no rows"),
        ("m.csv", b"image,label,label\na.png,a,b\n", "more than one column named label"),
        ("m.jsonl", b'{"image": "a.png", "label": 1}\n{"image": "b', "line 2"),
        ("m.parquet", b"version https://git-lfs", "git lfs pull"),
        ("m.zip", b"PK", "cannot be read as an archive"),
    ],
)
def test_a_file_that_cannot_be_read_safely_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write_tree(tmp_path, {name: content}) / name)


def test_json_lines_take_mixed_and_missing_labels(tmp_path):
    lines = [
        '{"image": "a.png", "label": 3}',
        "",
        '{"image": "b.png", "label": "cat"}',
        '{"image": "c.png"}',
    ]
    (tmp_path / "m.jsonl").write_text("\r\n".join(lines))
    assert read(tmp_path / "m.jsonl").labels == ["3", "cat", None]


def test_splits_are_understood_as_typed(tmp_path):
    samples = read(
        parquet(
            tmp_path / "m.parquet",
            image=FILES,
            label=list("aba"),
            split=["Train", " TEST ", "holdout"],
        )
    )
    assert list(held_out(samples.splits)) == [False, True, True]
    assert samples.warnings == []


def test_shards_are_one_set_in_order_with_the_split_from_the_name(tmp_path):
    for name, label in [
        ("train-00001-of-00002", "c"),
        ("train-00000-of-00002", "b"),
        ("test-00000-of-00001", "a"),
    ]:
        parquet(tmp_path / f"data/{name}.parquet", image=[ONE], label=[label])
    samples = read(tmp_path)
    assert (samples.ids, samples.labels) == (["0", "1", "2"], ["a", "b", "c"])
    assert samples.splits == ["test", "train", "train"]


def test_shards_with_unusual_names_or_missing_parts_are_named(tmp_path):
    for name in ("train-00000-of-00003", "test_ood-00000-of-00001"):
        parquet(tmp_path / f"{name}.parquet", image=[ONE], label=["a"])
    samples = read(tmp_path)
    assert samples.splits == ["test_ood", "train"]
    assert "Only 1 of the 3 shards of train" in samples.warnings[0]
    assert list(held_out(samples.splits)) == [True, False]


def test_other_columns_of_any_types_can_be_written_again(tmp_path):
    columns = {"image": [ONE], "label": ["a"], "note": pa.array(["x"], pa.string_view())}
    parquet(tmp_path / "a.parquet", **columns, patient=[7], age=[1])
    parquet(tmp_path / "b.parquet", **columns, patient=["p8"], age=[2], site=["s"])
    others = read(tmp_path).other_columns().take([0, 1]).to_pydict()
    assert others == {
        "note": ["x", "x"],
        "patient": ["7", "p8"],
        "age": [1, 2],
        "site": [None, "s"],
    }


def test_a_large_row_group_is_streamed(tmp_path):
    noise = np.random.default_rng(0).bytes(50_000)
    images = [{"bytes": noise + str(n).encode(), "path": f"{n}.png"} for n in range(4000)]
    table = pa.table({"image": images, "label": ["a", "b"] * 2000})
    pq.write_table(table, tmp_path / "m.parquet", use_dictionary=False, write_batch_size=16)
    del table, images
    before, peak = pa.total_allocated_bytes(), 0
    tracemalloc.start()
    for _ in read(tmp_path / "m.parquet").locations():
        peak = max(peak, pa.total_allocated_bytes() - before + tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert 0 < peak < 40e6  # Of 200 MB.


TEXT = st.text("ab,;\"'=+-@\n é猫1", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=8))
def test_any_text_survives_a_csv_and_is_never_a_formula(lines):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "t.csv"
        write_csv(path, ("id", "label"), lines)
        assert [tuple(row.values()) for row in read_csv(path).to_pylist()] == lines
        with path.open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
    assert all(cell[0] not in "=+-@" or cell.lstrip("-").isdigit() for cell in cells)


@given(st.lists(st.sampled_from(["a.png", "a.png#2", "a.png#3", "0", "1", None]), min_size=1))
def test_any_manifest_has_one_row_and_one_id_for_each_line(paths):
    with tempfile.TemporaryDirectory() as folder:
        columns = {"image": pa.array(paths, pa.string()), "label": ["a"] * len(paths)}
        samples = read(parquet(Path(folder) / "m.parquet", **columns))
        assert len(set(samples.ids)) == len(list(samples.locations())) == len(paths)


@pytest.mark.parametrize("column", ["image", "label"])
def test_a_parquet_column_that_has_lost_its_rows_is_refused(tmp_path, column):
    path = parquet(tmp_path / "m.parquet", image=[ONE] * 3, label=[0, 1, 0])
    data, name = path.read_bytes(), column.encode()
    # In the footer, a column's name is followed by its codec and by its number of values, doubled.
    path.write_bytes(data.replace(name + b"\x15\x02\x16\x06", name + b"\x15\x02\x16\x00"))
    with pytest.raises(InputError, match="a column has 0 of its 3 rows"):
        list(read(path).locations())


@settings(max_examples=600)
@given(
    st.sampled_from(["csv", "jsonl", "parquet"]),
    st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_mutated_manifests_give_samples_or_a_message(suffix, changes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"m.{suffix}"
        if suffix == "parquet":
            images = [{"bytes": b"x", "path": name} for name in FILES]
            parquet(path, class_label(["a", "b"]), image=images, label=[0, 1, 0])
        else:
            path.write_text(CLEAN if suffix == "csv" else '{"image": "a.png", "label": 1}\n' * 3)
        data = bytearray(path.read_bytes())
        for place, value in changes:
            data[place % len(data)] = value
        path.write_bytes(data)
        with contextlib.suppress(InputError):
            samples = read(path)
            assert (
                len(WholeImages(samples, SILENT).hashes) == len(samples.labels) == len(samples.ids)
            )
