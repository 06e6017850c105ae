import json
from itertools import combinations

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanlab_lite.annotations import Tags, parse_list
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source

TAGS = ["haze", "primary", "road", "water"]
LISTS = [list(each) for count in range(4) for each in combinations(TAGS, count)]


def read(tmp_path, columns, metadata=None, **options):
    count = len(next(iter(columns.values())))
    table = pa.table({"image": [f"{n}.png" for n in range(count)]} | columns, metadata=metadata)
    pq.write_table(table, tmp_path / "m.parquet")
    return read_samples(Source(tmp_path / "m.parquet", **options))


@pytest.mark.parametrize("spell", [list, json.dumps, str, " ".join, "|".join, ", ".join, "; ".join])
def test_each_spelling_of_a_list_gives_the_same_tags(tmp_path, spell):
    samples = read(tmp_path, {"labels": [spell(each[::-1]) for each in LISTS]})
    assert [sorted(each.names) for each in samples.annotations] == LISTS


def test_one_hot_columns_and_numbered_tags(tmp_path):
    wanted = [*map(Tags.label_of, LISTS)]
    assert read(tmp_path, {t: [int(t in each) for each in LISTS] for t in TAGS}).labels == wanted
    feature = {"labels": {"feature": {"names": TAGS, "_type": "ClassLabel"}, "_type": "List"}}
    metadata = {"huggingface": json.dumps({"info": {"features": feature}})}
    numbers = [[*map(TAGS.index, each)] for each in LISTS]
    assert read(tmp_path, {"labels": [*numbers, None]}, metadata).labels == [*wanted, None]
    flags = [[int(tag in each) for tag in TAGS] for each in LISTS]
    assert read(tmp_path, {"labels": flags}, metadata).labels == wanted


@pytest.mark.parametrize(
    "classes",
    [
        ["golden retriever", "labrador retriever", "pug", "bull terrier", "terrier"],
        ["[1]", "[2]", "[cat]"],
        ["[1]", "[2]"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus", "hen"],
        ["joker", *(f"{rank} of {suit}" for rank in "23456789" for suit in "ABCD")],
        [
            f"{colour} {thing}"
            for colour in ("red", "blue", "green")
            for thing in ("car", "bus", "van")
        ],
    ],
)
def test_class_names_of_several_words_stay_classes(tmp_path, classes):
    samples = read(tmp_path, {"label": classes})
    assert (samples.labels, samples.warnings) == (classes, [])


def test_where_it_is_in_doubt_the_user_is_asked(tmp_path):
    columns = {"label": ["apple", "apple rotten", "pear", "pear rotten"]}
    samples = read(tmp_path, columns)
    assert samples.labels == columns["label"] and "--multi-label" in samples.warnings[0]
    assert Tags.names_in(read(tmp_path, columns, multi_label=True).labels[1]) == ("apple", "rotten")
    assert not read(tmp_path, columns, multi_label=False).warnings
    with pytest.raises(InputError, match="Leave out --single-label"):
        read(tmp_path, {"label": LISTS}, multi_label=False)


@given(st.sets(st.text(min_size=1).filter(lambda text: text == text.strip())))
def test_any_tags_survive_being_a_label(tags):
    assert parse_list(Tags.label_of(tags)) == sorted(tags)


def test_votes_as_columns_and_as_rows_are_read_alike(tmp_path):
    wide = read(
        tmp_path,
        {"a": ["x", None, None], "b": ["y", "y", None], "c": ["x", "", None]},
        label_column=["a", "b", "c"],
    )
    (tmp_path / "m.csv").write_text(
        "Image;Worker;Label\n0.png;a;x\n1.png;b;y\n0.png;b;y\n\n0.png;c;x\n2.png;a;\n"
    )
    long = read_samples(Source(tmp_path / "m.csv", annotator_column="worker"))
    assert wide.labels == long.labels == ["x", "y", None]
    cast = [{"a": "x", "b": "y", "c": "x"}, {"b": "y"}, None]
    assert wide.ids == long.ids
    for samples in (wide, long):
        assert [each and dict(each.cast) for each in samples.annotations] == cast


def test_one_stray_mark_does_not_change_the_separator(tmp_path):
    samples = read(tmp_path, {"tags": [*map(" ".join, LISTS), "road;"]})
    assert samples.labels[:-1] == [*map(Tags.label_of, LISTS)]
