"""Tables with several rows for an image, unsure tags, counts of votes, and odd spellings."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cleanlab_lite.annotations import ClassLabel, Tags, Votes
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.table.columns.lists import bracketed_style
from cleanlab_lite.settings import Source


@pytest.fixture
def read(tmp_path):
    """Reads lines of CSV, or columns as parquet. Export's second reading must agree."""

    def read(table, labels=True, **options):
        path = tmp_path / ("m.csv" if isinstance(table, str) else "m.parquet")
        if isinstance(table, str):
            path.write_text(table.replace(" / ", "\n"))
        else:
            pq.write_table(pa.table(table), path)
        samples = read_samples(source := Source(path, **options), labels=labels)
        stored = Source.from_record(source.read_as(samples.annotation_type).record())
        again = read_samples(stored, labels=labels)
        assert (again.ids, again.annotations) == (samples.ids, samples.annotations)
        return samples

    return read


def with_images(**columns):
    return {"image": [f"{n}.png" for n in range(len(next(iter(columns.values()))))]} | columns


def tags_of(samples):
    return [
        sorted(each.names) + [f"{n}?" for n in sorted(each.unsure)] for each in samples.annotations
    ]


LONG = "a.png,sea lion / ./a.png,sky / b.png,sky / x/../b.png,bee / c.png,bee / c.png,sea / d.png,"


@pytest.mark.parametrize("header", ["image,tag", "image,label"])
def test_a_row_for_each_image_and_tag_is_read_as_tags(read, header):
    samples = read(f"{header} / {LONG}")
    assert samples.ids == ["a.png", "b.png", "c.png", "d.png"]
    assert tags_of(samples) == [["sea lion", "sky"], ["bee", "sky"], ["bee", "sea"], []]


def test_a_confidence_of_0_denies_a_tag_and_a_contradiction_is_unsure(read):
    rows = "a,human,bee,1 / a,human,sky,0 / b,human,sky,1 / b,crowd,sky,0 / c,human,sky,1"
    samples = read(f"ImageID,Source,LabelName,Confidence / {rows}")
    assert tags_of(samples) == [["bee"], ["sky?"], ["sky"]]
    with pytest.raises(InputError, match=r"'Confidence'.*also holds 0\.8"):
        read(f"ImageID,Source,LabelName,Confidence / {rows} / c,model,bee,0.8")


def test_a_few_repeats_with_other_labels_are_refused_until_a_task_is_chosen(read):
    table = "image,label / " + " / ".join(f"{n}.png,cat" for n in range(9)) + " / ./3.png,dog"
    with pytest.raises(
        InputError, match=r"1 image: 3.png \(cat, dog\).*--task tags.*votes.*classes"
    ):
        read(table)
    assert read(table, task="classes").labels == ["cat"] * 9 + ["dog"]
    assert tags_of(read(table, task="tags"))[2:5] == [["cat"], ["cat", "dog"], ["cat"]]
    assert [each.tied for each in read(table, task="votes").annotations[2:4]] == [
        (),
        ("cat", "dog"),
    ]


def test_votes_with_no_annotator_are_not_taken_for_tags(read):
    rows = [f"{n}.png,{label}" for n in range(6) for label in ("cat", "cat", "dog")]
    with pytest.raises(InputError, match="--task votes"):
        read(" / ".join(["image,label", *rows]))
    votes = read(" / ".join(["image,label", *rows]), task="votes").annotations
    assert votes == [Votes("cat", (("", "cat"), ("", "dog")), (2, 1))] * 6


def test_lists_that_disagree_are_refused_or_joined(read):
    table = {"image": ["a.png", "b.png", "a.png"], "labels": [["x"], [], ["y"]]}
    with pytest.raises(InputError, match="joins their lists"):
        read(table)
    assert tags_of(read(table, task="tags")) == [["x", "y"], []]


def test_an_annotators_column_is_found_by_its_name(read):
    samples = read(
        "image,WorkerId,answer / a.png,w1,cat / a.png,w2,cat / b.png,w1,dog / b.png,w2,cat"
    )
    assert (samples.annotation_type, samples.labels) == (Votes, ["cat", None])
    assert samples.annotations[1].cast == (("w1", "dog"), ("w2", "cat"))


@pytest.mark.parametrize("labels", [True, False])
def test_a_row_for_each_caption_is_one_image_with_all_its_captions(read, labels):
    table = "id,image,label,caption / 1,a.png,cat,one / 2,b.png,dog,two / 3,./a.png,cat,three"
    samples = read(table, labels=labels)
    assert samples.ids == ["a.png", "b.png"]
    assert samples.other_columns()["caption"].to_pylist() == [["one", "three"], ["two"]]


def test_an_image_that_is_listed_twice_or_in_two_splits_keeps_both_rows(read):
    assert read("id,image,label / 1,a.png,cat / 2,a.png,cat").ids == ["a.png", "a.png#2"]
    samples = read("image,tag,split / a.png,x,train / a.png,y,train / a.png,x,test")
    assert (tags_of(samples), samples.splits) == ([["x", "y"], ["x"]], ["train", "test"])


@pytest.mark.parametrize("path", ["image.png", None])
def test_embedded_images_are_joined_by_their_bytes_and_not_by_a_stale_path(read, path):
    images = [{"bytes": data, "path": path} for data in (b"1", b"2", b"1", b"3")]
    samples = read({"image": images, "tag": list("xyzx")})
    assert tags_of(samples) == [["x", "z"], ["y"], ["x"]]
    assert list(samples.locations()) == [b"1", b"2", b"3"] and samples.location(2) == b"3"
    assert read({"image": images, "label": list("xyzx")}).labels == list("xyzx")


@pytest.mark.parametrize(
    "texts",
    [
        ["[bee,sky]", "[bee]", "[]"],
        ["{bee,sky}", "{bee}", "{}"],
        ["[bee sky]", "[bee]", "[]"],
        ["(bee; sky)", "(bee)", "()"],
        ["['bee' 'sky']", "['bee']", "[]"],
        ["('bee', 'sky')", "('bee',)", "()"],
        ["{'bee', 'sky'}", "{'bee'}", "set()"],
    ],
)
def test_lists_in_any_brackets_are_read_and_spelled_alike(read, texts):
    lists = [["bee", "sky"], ["bee"], []]
    samples = read(with_images(label=[*texts, "nan"]))
    assert samples.labels == [*map(Tags.label_of, lists), None]
    assert [*map(bracketed_style(texts).spell, lists)] == texts


@pytest.mark.parametrize(
    ("texts", "lists"),
    [
        (['{bee,"a, b"}', "{men's}"], [["a, b", "bee"], ["men's"]]),
        (["[np.str_('bee'), np.str_('sky')]", "[np.str_('bee')]"], [["bee", "sky"], ["bee"]]),
        (["[sea lion, sky]", "[sky, bee]", "bee"], [["sea lion", "sky"], ["bee", "sky"], ["bee"]]),
        (['["sea lion"]', '["bee"]'], [["sea lion"], ["bee"]]),
        (["[1, 0, 1]", "[0, -1, 1]"], [["0", "2"], ["2", "1?"]]),
    ],
)
def test_quotes_spaces_and_flags_inside_brackets(read, texts, lists):
    assert tags_of(read(with_images(label=texts))) == lists


def test_minus_one_is_unsure_beside_zero_and_no_without_it(read):
    rows = "a.png,Male,61,1.0,-1.0, / b.png,Female,8,0.0,1.0,1.0"
    assert tags_of(read(f"Path,Sex,Age,a,b,c / {rows}")) == [["a", "b?"], ["b", "c"]]
    assert read(f"Path,Sex,Age,a,b,c / {rows}").warnings == [
        "These columns are not read as classes: Sex, Age."
    ]
    samples = read("image,x,w,z / a.png,1,-1,1 / b.png,-1,-1,")
    assert tags_of(samples) == [["x", "z"], ["z?"]]


def test_a_few_flags_among_other_columns_are_not_taken_for_the_labels(read):
    table = "image,breed,size,dark,blurry / a.png,pug,s,1,1 / b.png,lab,l,0,1"
    with pytest.raises(InputError, match=r"no clear label column.*--task tags"):
        read(table)
    assert tags_of(read(table, task="tags")) == [["blurry", "dark"], ["blurry"]]


COUNTS = [[8, 1, 1], [0, 10, 0], [2, 0, 8], [5, 5, 0], [0, 0, 0]]


def by_class(rows, **more):
    return with_images(**dict(zip("012", map(list, zip(*rows, strict=True)), strict=True)), **more)


@pytest.mark.parametrize(
    "table",
    [
        by_class(COUNTS),
        by_class(COUNTS, total=[10] * 4 + [0], age=[30, 41, 25, 60, 33], site=list("abcde")),
        by_class(COUNTS, true_label=[0, 1, 2, 0, 0]),
        by_class([[n / 10 for n in row] for row in COUNTS]),
        with_images(counts=COUNTS),
        with_images(label=[*map(str, COUNTS)]),
    ],
    ids=["columns", "beside others", "beside the truth", "shares", "lists", "text"],
)
def test_counts_are_votes_of_nobody_in_particular(read, table):
    samples = read(table)
    assert samples.labels == ["0", "1", "2", None, None]
    assert samples.annotations[2] == Votes("2", (("", "0"), ("", "2")), (2, 8))
    assert samples.annotations[3].tied == ("0", "1")


def test_other_numbers_are_not_taken_for_counts(read):
    with pytest.raises(InputError, match="no clear label column"):
        read(with_images(width=[640, 480, 640], height=[480, 640, 480]))
    uneven = by_class([[30, 1, 0], [0, 2, 0], [1, 0, 9]])
    with pytest.raises(InputError, match="--task votes"):
        read(uneven)
    assert read(uneven, task="votes").labels == ["0", "1", "2"]
    assert read(by_class([[1, 0, 0], [0, 0, 1]])).annotation_type is ClassLabel
    agreeing = by_class([[2, 2, 2], [2, 2, 1], [2, 2, 2], [1, 2, 2], [2, 2, 2]])
    assert read(agreeing, label_column=["0", "1", "2"]).labels == ["2"] * 5
    assert read(by_class(COUNTS), label_column=["0", "1", "2"]).labels[:3] == ["0", "1", "2"]


def test_a_list_of_each_annotators_class_is_refused_until_a_task_is_chosen(read):
    table = with_images(labels=[["cat", "cat", "dog"], ["dog"] * 3])
    with pytest.raises(InputError, match="--task votes"):
        read(table)
    assert read(table, task="votes").labels == ["cat", "dog"]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["1", "1.0", "2", "nan", "NA"], {"1": 2, "2": 1, None: 2}),
        (["1", "1.000000000000000000e+00", "0"], {"1": 2, "0": 1}),
        (["1", "1.0", "other", "NA", "2.0"], {"1": 2, "other": 1, "NA": 1, "2.0": 1}),
        (["007", "7", "None"], {"007": 1, "7": 1, "None": 1}),
        (["1.1", "1.10"] * 3, {"1.1": 3, "1.10": 3}),
    ],
)
def test_numbers_from_two_tools_are_one_class(read, cells, classes):
    assert Counter(read(with_images(label=cells)).labels) == classes


def test_spaces_around_a_cell_stay_only_in_a_row_that_is_all_in_quotes(read):
    assert read('image,label / a.png," a, b " / "b.png","a, b "').labels == ["a, b", "a, b "]
    assert read('"image","label" / "a.png","cat "').labels == ["cat"]


def test_a_markdown_fence_is_no_row(read):
    assert read("```csv / image,label / a.png,cat / ``` / ").ids == ["a.png"]


BOMB = "".join(f"k{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.jsonl", '{"image": "a.png", "label": 1, "x": ' + "[" * 500 + "]" * 500 + "}", "nested"),
        ("m.jsonl", '{"x": ' * 9000 + "1" + "}" * 9000, "not a JSON object"),
        ("m.json", "[" * 9000 + "]" * 9000, "not a JSON array"),
        ("m.jsonl", json.dumps({"image": "a.png", "label": ["\ud800"]}), "no character"),
        ("m.csv", 'image,label\na.png,"[""\\ud800"", ""b""]"', "no character"),
        ("README.md", f"---\nk0: &a0 [x]\n{BOMB}configs: [{{config_name: *a12}}]\n---", "aliases"),
        ("README.md", "---\nconfigs: " + "[" * 900 + "]" * 900 + "\n---", "nested too deeply"),
    ],
    ids=range(7),
)
def test_what_would_exhaust_the_reader_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    pq.write_table(pa.table({"image": [b"1"], "label": ["a"]}), tmp_path / "train.parquet")
    with pytest.raises(InputError, match=cause):
        read_samples(Source(tmp_path if name == "README.md" else tmp_path / name))


def lines(header, *cells, images=6):
    """A table in which each image has a row for each of `cells`."""
    return " / ".join([header, *(f"{n}.png,{cell}" for n in range(images) for cell in cells)])


def test_a_count_in_a_row_for_each_class_is_used_once_a_task_is_chosen(read):
    table = lines("image,label,count", "cat,9", "dog,1", "fox,0")
    with pytest.raises(InputError, match=r"'count'.*--task votes.*--task tags"):
        read(table)
    votes = Votes("cat", (("", "cat"), ("", "dog")), (9, 1))
    assert read(table, task="votes").annotations == [votes] * 6
    assert tags_of(read(table, task="tags")) == [["cat", "dog"]] * 6


@pytest.mark.parametrize("task", [None, "tags", "votes"])
@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("Y", "N"), ("true", ""), (0.9, 0.05)])
def test_a_column_that_may_deny_the_class_of_its_row_is_never_ignored(read, yes, no, task):
    with pytest.raises(InputError, match=r"'verified'.*name it 'present'"):
        read(lines("image,label,verified", f"cat,{yes}", f"dog,{no}"), task=task)


def test_ids_times_boxes_and_an_annotators_numbers_deny_nothing(read):
    table = {"image": ["a.png", "a.png", "b.png", "b.png"], "tag": list("xyxz")}
    table |= {"n": [1, 2, 3, 4], "tagId": [7, 3, 7, 5], "at": [2e9, 1.7e9] * 2, "x1": [9, 0] * 2}
    assert tags_of(read(table)) == [["x", "y"], ["x", "z"]]
    assert read(lines("image,label,worker,secs", "cat,1,8", "cat,2,3")).labels == ["cat"] * 6
    assert tags_of(read(lines("image,label,is_present", "cat,1", "dog,0"))) == [["cat"]] * 6


@pytest.mark.parametrize(
    "classes",
    [
        ["(0, 2)", "(25, 32)", "(38, 43)", "(38, 48)"],
        ["[0, 10]", "[10, 20]", "[20, 30]"],
        ["(3,3)", "(3,4)", "(4,3)", "(4,4)"],
        ["[no finding]", "[mass lesion]", "[other finding]", "[normal]"],
    ],
)
def test_a_few_values_in_brackets_that_do_not_recombine_are_classes(read, classes):
    samples = read(with_images(label=classes * 3))
    assert samples.labels == classes * 3 and "--multi-label" in samples.warnings[0]
    assert read(with_images(label=classes * 3), task="tags").annotation_type is Tags


def test_a_few_lists_that_recombine_are_tags(read):
    for texts in (["[0, 1]", "[0, 2]", "[1, 2]"], ["[a,b,c]", "[a]"], ["[1 2]", "[2]"]):
        assert read(with_images(label=texts * 3)).annotation_type is Tags


@pytest.mark.parametrize("task", [None, "votes"])
@pytest.mark.parametrize("rows", [[[0, 0, 1], [1, 1, 1]], [[2, 0, 0], [0, 0, 2]]])
def test_columns_named_like_raters_are_neither_tags_nor_counts(read, rows, task):
    names = ["rater1", "rater2", "rater3"]
    table = with_images(**dict(zip(names, zip(*rows, strict=True), strict=True)))
    with pytest.raises(InputError, match="give --label-column rater1 --label-column rater2"):
        read(table, task=task)
    assert read(table, label_column=names).labels == [str(row[1]) for row in rows]


@pytest.mark.parametrize("rows", [[[0, 0, 0], [1, 1, 1]], [[0, 0, 0], [1, 1, 1], [2, 2, 1]]])
def test_annotators_who_agree_are_not_read_as_tied_counts(read, rows):
    with pytest.raises(InputError, match="repeat --label-column"):
        read(by_class(rows), task="votes")


@pytest.mark.parametrize(
    "table",
    [
        by_class([[1, 0, 1], [0, 0, 1]] * 2, diagnosis=["flu", "cold"] * 2),
        by_class([[1, 0, 1], [0, 0, 1]] * 2, grade=[2, 3] * 2),
        by_class([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]] * 2, species=["cat", "dog"] * 2),
        with_images(species=["cat", "dog"] * 2, width=[1280, 600] * 2, height=[600, 1280] * 2),
        by_class([[1, 0, 0], [0, 1, 0], [0, 0, 1]], cat=[30, 0, 3], dog=[0, 12, 0]),
    ],
    ids=["flags", "class numbers", "probabilities", "sizes", "uneven counts"],
)
def test_side_columns_are_not_the_labels_while_a_likelier_one_is_left_over(read, table):
    with pytest.raises(InputError, match=r"no clear label column.*--label-column.*--task"):
        read(table)


def test_a_table_with_unsure_tags_is_read_beside_its_other_columns(read):
    rows = ["Male,61,Frontal,AP,1.0,-1.0,,0.0", "Female,8,Lateral,,0.0,1.0,1.0,"] * 3
    header = "Path,Sex,Age,Frontal/Lateral,AP/PA,a,b,c,d"
    table = " / ".join([header, *(f"{n}.png,{row}" for n, row in enumerate(rows))])
    assert tags_of(read(table)) == [["a", "b?"], ["b", "c"]] * 3


def test_a_number_has_one_spelling_across_lists_annotators_and_files(read, tmp_path):
    lists = read(with_images(labels=["[1, 2]", "[1.0, 3.0]", "[3.0]"]))
    assert tags_of(lists) == [["1", "2"], ["1", "3"], ["3"]]
    words = read(with_images(tags=["a b", "a", "b", "nan"]))
    assert words.labels == ['["a", "b"]', '["a"]', '["b"]', None]
    votes = read("image,a,b / a.png,1,1.0 / b.png,2,2.0 / c.png,,unsure", label_column=["a", "b"])
    assert votes.labels == ["1", "2", "unsure"]
    (folder := tmp_path / "set").mkdir()
    for name in "abcd":
        (folder / f"{name}.png").touch()
    (folder / "train.csv").write_text("image,label\na.png,1\nb.png,other")
    (folder / "test.csv").write_text("image,label\nc.png,1.0\nd.png,other")
    assert Counter(read_samples(Source(folder)).labels) == {"1": 2, "other": 2}


def test_a_blank_id_leaves_the_other_ids_as_they_are(tmp_path):
    (tmp_path / "m.csv").write_text("id,label\n100,a\n,b\n1,a")
    samples = read_samples(Source(tmp_path / "m.csv"), images=False)
    assert samples.ids == ["100", "row 1", "1"]
