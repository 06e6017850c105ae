"""The gate's result as JUnit XML, and as GitHub Actions takes it."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from xml.etree import ElementTree

from cleanlab_lite.errors import InputError
from cleanlab_lite.gating.check import Check
from cleanlab_lite.report.markdown import as_code
from cleanlab_lite.storage import real_path, replacing

_MAX_ANNOTATIONS = 10  # GitHub shows no more of one level for a step.


def claim_junit(path: Path, baseline: Path | None) -> None:
    """Only the gate's own earlier results are replaced."""
    ours = not path.exists()
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(400)
        ours = not start or b'name="ilfb gate"' in start
    if not ours or (baseline and real_path(path) == real_path(baseline)):
        raise InputError(
            f"--junit would replace {path}, which holds something else. Choose another."
        )


def write_junit(path: Path, checks: list[Check]) -> None:
    failures = sum(not check.passed for check in checks)
    counts = {"tests": str(len(checks)), "failures": str(failures)}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="ilfb gate")
    for check in checks:
        test = ElementTree.SubElement(suite, "testcase", classname="ilfb.gate", name=check.rule)
        if not check.passed:
            failure = ElementTree.SubElement(test, "failure", message=check.message)
            failure.text = "\n".join(f"- {case.id}: {case.reason}" for case in check.cases)
    ElementTree.indent(root)
    with replacing(path) as new:
        ElementTree.ElementTree(root).write(new, encoding="utf-8", xml_declaration=True)


def step_summary(checks: list[Check]) -> str:
    outcome = "passed" if all(check.passed for check in checks) else "failed"
    lines = [f"## ilfb gate {outcome}", "", "| Rule | Result | Found |", "|---|---|---|"]
    lines += [f"| {c.rule} | {'pass' if c.passed else '**fail**'} | {c.message} |" for c in checks]
    for check in (check for check in checks if check.cases):
        lines += ["", f"### {check.rule}: {check.message}", ""]
        lines += [f"- {as_code(case.id)}: {as_code(case.reason)}" for case in check.cases]
    return "\n".join(lines) + "\n"


def annotations(checks: list[Check]) -> Iterator[str]:
    """Workflow commands: one for each failed rule, then each rule's worst cases in turn."""
    failed = [check for check in checks if not check.passed]
    cases = ([(c.rule, f"{case.id}: {case.reason}") for case in c.cases] for c in failed)
    in_turn = filter(None, chain.from_iterable(zip_longest(*cases)))
    notes = chain(((check.rule, check.message) for check in failed), in_turn)
    for rule, message in islice(notes, _MAX_ANNOTATIONS):
        # Line ends are already spelled out, so the percent sign is all that is left to escape.
        yield f"::error title=ilfb gate {rule}::{message.replace('%', '%25')}"
