"""Which rules the gate lists for each task."""

import pytest

from cleanlab_lite import gate, scan
from making import write_tree
from making_masks import NAMES, folders


@pytest.mark.parametrize(
    ("task", "is_listed"), [("classes", True), ("votes", True), ("tags", False)]
)
def test_misnamed_class_is_listed_only_if_a_row_has_one_class(review_sets, task, is_listed):
    rules = [check.rule for check in gate(review_sets(task)[1]).checks]
    assert ("misnamed_class" in rules) == is_listed


def test_a_set_of_masks_has_no_rule_for_misnamed_classes(tmp_path):
    files = folders(12, 0, "images/{}.jpg", "masks/{}.png")
    data = write_tree(tmp_path / "data", files | {"classes.txt": "\n".join(NAMES).encode()})
    checks = gate(scan(data, tmp_path / "out", image_size=196)).checks
    assert [check.rule for check in checks] == ["suspects", "unreadable", "leaks", "broken_mask"]
