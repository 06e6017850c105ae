"""People decide, take back, move and rename at random. Each export has what they decided."""

import json
import random
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from cleanlab_lite.decisions.editor import Editor
from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.tasks import open_report
from making import annotated, clothes, contents, decide, fill_in, report_of, wardrobe, write_tree

OUT, DATA = Path("out"), Path("data")
SCAN = "scan data -o out --text-model none"


@dataclass(eq=False)
class Sample:
    """`choice` is None, an action, or the class that people gave it."""

    path: Path
    scanned_id: str
    choice: str | None = None

    @property
    def label(self):
        return self.path.parent.name


class People:
    def __init__(self, ilfb, seed):
        self.ilfb, self.rng, self.numbers = ilfb, random.Random(seed), count()
        twins = {f"bag/twin-{n}.png": clothes()["bag"][n] for n in (3, 4)}
        files = wardrobe(stop=12, wrong=2) | twins
        write_tree(DATA, files)
        self.samples = [Sample(DATA / name, name) for name in files]
        self.rescan()

    def choose(self, among=None, actions=("confirm", "keep", "drop")):
        """Decide on a few images. Returns the choices by the ids in the report."""
        pool = [each for each in self.samples if among is None or each.scanned_id in among]
        chosen = self.rng.sample(pool, min(3, len(pool)))
        for each in chosen:
            others = sorted({other.label for other in self.samples} - {each.label})
            each.choice = self.rng.choice([*actions, *others])
        return {each.scanned_id: each.choice for each in chosen}

    def in_the_page(self):
        lines = [
            Line(name, "", *((c, "") if c in ("confirm", "keep", "drop") else ("relabel", c)))
            for name, c in self.choose().items()
        ]
        Editor(DecisionStore.of(OUT, open_report(OUT))).put(lines)

    def clear_in_the_page(self):
        each = self.rng.choice([s for s in self.samples if s.choice] or self.samples)
        Editor(DecisionStore.of(OUT, open_report(OUT))).put([Line(each.scanned_id)])
        each.choice = None

    def in_suspects_csv(self):
        self._fill_in(OUT / "suspects.csv")

    def in_an_audit(self):
        self.ilfb("audit out --size 10 --seed", next(self.numbers))
        self._fill_in(OUT / "audit.csv")

    def _fill_in(self, path):
        sheet = pd.read_csv(path)
        fill_in(path, self.choose(set(sheet.id[sheet.decision.isna()])))

    def in_label_studio(self):
        report, path = report_of(OUT), Path(f"vendor-{next(self.numbers)}.json")
        tasks = [
            annotated(report, n, c, c, "drop") for n, c in self.choose(actions=["drop"]).items()
        ]
        path.write_text(json.dumps(tasks))
        self._give(path)

    def in_another_file(self):
        decide(path := Path(f"mine-{next(self.numbers)}.csv"), OUT, self.choose())
        pd.read_csv(path)[["id", "decision", "label"]].to_csv(path, index=False)
        self._give(path)

    def _give(self, path):
        if self.rng.random() < 0.3:
            self.rescan("--decisions", path)
        else:
            self.ilfb(f"export out {path.stem}.parquet --on-suspect keep --decisions", path)

    def delete_a_line(self):
        if decided := [each for each in self.samples if each.choice]:
            each, lines = self.rng.choice(decided), pd.read_csv(OUT / "decisions.csv")
            assert sum(lines.id == each.scanned_id) == 1
            lines[lines.id != each.scanned_id].to_csv(OUT / "decisions.csv", index=False)
            each.choice = None

    def move_a_file(self):
        each = self.rng.choice([s for s in self.samples if s.choice] or self.samples)
        twins = (s for s in self.samples if s.path.read_bytes() == each.path.read_bytes())
        if all(twin.path == DATA / twin.scanned_id for twin in twins):  # Or they could be mixed up.
            each.path = each.path.rename(each.path.with_stem(f"moved-{next(self.numbers)}"))

    def rename_a_class(self):
        old, new = self.rng.choice(self.samples).label, f"class {next(self.numbers)}"
        (DATA / old).rename(DATA / new)
        for each in self.samples:
            each.path = DATA / new / each.path.name if each.label == old else each.path
            each.choice = new if each.choice == old else each.choice
        self.ilfb("export out never", code=2)
        self.rescan()

    def rescan(self, *options):
        self.ilfb(SCAN, *options)
        for each in self.samples:
            each.scanned_id = each.path.relative_to(DATA).as_posix()

    def expected(self):
        staying = (each for each in self.samples if each.choice != "drop")
        return {
            f"{s.label if s.choice in (None, 'confirm', 'keep') else s.choice}/{s.path.name}"
            for s in staying
        }


STEPS = [
    *("in_the_page", "clear_in_the_page", "in_suspects_csv", "in_an_audit", "in_label_studio"),
    *("in_another_file", "delete_a_line", "move_a_file", "rename_a_class", "rescan"),
]


@pytest.mark.parametrize("seed", range(2))
def test_every_export_has_exactly_what_people_decided(ilfb, seed):
    people, played = People(ilfb, seed), []
    for step in people.rng.sample(STEPS * 3, 3 * len(STEPS)):
        getattr(people, step)()
        played.append(step)
        shutil.rmtree("clean", ignore_errors=True)
        ilfb("export out clean --on-suspect keep --keep-issue duplicate,conflict")
        assert contents(Path("clean")).keys() - {"changes.csv"} == people.expected(), played
