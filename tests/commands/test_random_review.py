"""Two reviewers decide, undo, load, rescore and restart at random, in real pages.

After each step, both pages, the decisions file and a real export agree.
"""

import json
import os
import random
import re
import shutil
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import Error, expect

from cleanlab_lite import export
from making import decide, report_of, summary_of
from reviewing import TASKS, open_tab, saved

KEYS = {"keep": "k", "drop": "d", "clear": "c", "choose": "l"}
POLL = "document.dispatchEvent(new Event('visibilitychange'))"
SMALL_WINDOW = {"width": 360, "height": 400}
"""It loads few images."""
CARDS = """(nodes) => nodes.map((node) => ({
  id: node.querySelector(".zoom")?.title,
  actions: [...node.querySelectorAll(".actions button")].map(({ value }) => value),
}))"""


@pytest.fixture(params=os.environ.get("ILFB_SEEDS", "0").split())
def seed(request):
    """Of a random review. To try others, list them in ILFB_SEEDS."""
    return request.param


class Reviewers:
    """`wanted` has what each id should have: confirm, keep, drop or a label."""

    def __init__(self, task, rng, out):
        self.task, self.rng, self.out, self.report = task, rng, out, report_of(out)
        self.classes = sorted(summary_of(out)["classes"])
        self.wanted, self.kept_files, self.by_cluster = {}, set(), set()
        self.last_step, self.numbers = {}, count()

    def decide(self, page):
        """Decide on a few cards of any tab. Gives the step, if anything was decided."""
        page.wait_for_selector("#views button")
        tabs = page.locator("#views button").evaluate_all("all => all.map(({ value }) => value)")
        tab = self.rng.choice([each for each in tabs if each not in ("audit", "clusters")])
        open_tab(page, tab)
        cards = page.locator(".card").evaluate_all(CARDS)[:8]
        if not cards:
            return None
        action = self.rng.choice([a for a in [*KEYS, "keep", "drop"] if a in cards[0]["actions"]])
        able = [at for at, each in enumerate(cards) if action in each["actions"]]
        places = self.rng.sample(able, self.rng.randint(1, min(3, len(able))))
        asks_of_file = "this file stays" in page.inner_text("#note")
        ids = [cards[at]["id"] for at in places]
        if self.task == "boxes" and page.locator(".duplicates").count():
            ids = [*self.report.index[self.report.image_id.isin(self.report.image_id[ids])]]
        name = self.rng.choice(self.classes or [None])
        new = self._choices(ids, action, name, asks_of_file)
        if all(new[each] == self._state(each)[:2] for each in ids):
            return None
        for place in places:
            page.locator(".card .pick").nth(place).dispatch_event("click")
        page.keyboard.press(KEYS[action])
        if action == "choose":
            page.select_option("#chosen", name)
            page.keyboard.press("Enter")
        step = self._take({each: (*new[each], False) for each in ids})
        if self.task == "tags" and action == "choose":  # A selection stays, for the next tag.
            page.keyboard.press("Escape")
        if action != "clear":
            page.wait_for_selector("#bulk", state="hidden")
        return step

    def _choices(self, ids, action, name, asks_of_file):
        """Each id's new choice, and whether its file then stays."""
        found, labels = {}, {each: self._label(each) for each in ids}
        removes = self.task == "tags" and all(name in json.loads(v) for v in labels.values())
        for each, label in labels.items():
            stays = asks_of_file or each in self.kept_files
            if action == "choose" and self.task == "tags":
                tags = {*json.loads(label)}
                label = json.dumps(sorted(tags - {name} if removes else tags | {name}))
            elif action == "choose":
                label = name
            elif not (asks_of_file or self.task == "tags"):
                label = self._given(each)
            accepted = ("keep" if stays else "confirm") if label == self._given(each) else label
            found[each] = {"drop": ("drop", False), "clear": (None, False)}.get(
                action, (accepted, stays)
            )
        return found

    def decide_on_a_cluster(self, page):
        open_tab(page, "clusters")
        action = self.rng.choice(["keep", "drop"])
        page.locator(f".card [value={action}]").first.click()
        self.report = report_of(self.out)
        unaided = self.report.groupby("cluster").suspect.mean()
        size = int(re.search(r"of (\d+)", page.locator(".card .meter").first.inner_text())[1])
        sizes = self.report.cluster.value_counts()
        number = unaided[sizes[unaided.index] == size].idxmax()
        members = self.report.index[self.report.cluster == number]
        free = [each for each in members if each not in self.wanted or each in self.by_cluster]
        choice = "confirm" if action == "keep" else "drop"
        return self._take(dict.fromkeys(free, (choice, False, True))) if free else None

    def load(self, page):
        ids = self.rng.sample([*self.report.index[self.report.status == "ok"]], 3)
        ids += self.rng.sample(sorted(self.wanted), min(2, len(self.wanted)))
        choices = {each: self.rng.choice(["keep", "drop"]) for each in ids}
        decide(path := Path(f"file-{next(self.numbers)}.csv"), self.out, choices)
        new = {k: v for k, v in choices.items() if v != self.wanted.get(k)}
        clashes = [k for k, v in new.items() if self.wanted.get(k) not in (None, v)]
        clashes = [k for k in clashes if (self.wanted[k], new[k]) != ("confirm", "keep")]
        page.set_input_files("#file", path)
        answer = self.rng.choice(["mine", "file", "file", ""]) if clashes else "file"
        if clashes:
            expect(page.locator("#clash-list tr")).to_have_count(len(clashes))
            page.click(f"#clashes [value='{answer}']")
        expect(page.locator("#message")).to_contain_text(path.name if answer else "Nothing")
        if answer:
            self.by_cluster -= choices.keys() - ({*clashes} if answer == "mine" else set())
        new = {k: v for k, v in new.items() if answer == "file" or k not in clashes}
        changes = {k: (v, v == "keep", False) for k, v in new.items()}
        return self._take(changes) if changes and answer else None

    def undo(self, page, step):
        page.click("#undo")
        for name, (state, earlier) in step.items():
            if self.last_step.get(name) is step:
                self._set(name, state)
                self.last_step[name] = earlier

    def _take(self, changes):
        step = {name: (self._state(name), self.last_step.get(name)) for name in changes}
        for name, state in changes.items():
            self._set(name, state)
            self.last_step[name] = step
        return step

    def _state(self, name):
        return self.wanted.get(name), name in self.kept_files, name in self.by_cluster

    def _set(self, name, state):
        self.wanted = {k: v for k, v in (self.wanted | {name: state[0]}).items() if v}
        for marked, flag in zip((self.kept_files, self.by_cluster), state[1:], strict=True):
            (marked.add if flag else marked.discard)(name)

    def _given(self, name):
        return label if isinstance(label := self.report.label[name], str) else None

    def _label(self, name):
        is_action = self.wanted.get(name) in (None, "confirm", "keep", "drop")
        return self._given(name) if is_action else self.wanted[name]


def wait_for_the_file(page, out, wanted):
    for _ in range(200):
        if saved(out) == wanted:
            return
        page.wait_for_timeout(50)
    assert saved(out) == wanted


def promise_of(out, dest, **options):
    """The start of what the page should say, going by the files that an export writes."""
    shutil.rmtree(dest, ignore_errors=True)
    export(out, dest, **options)
    report, changes = report_of(out), Counter(pd.read_csv(dest / "changes.csv").change)
    images, relabelled = len([*dest.rglob("*.png")]), changes["relabelled"]
    text = f"Write {images} of {len(report)} images"
    if report.image_id.notna().all():
        boxes = [len(path.read_text().splitlines()) for path in dest.glob("*/labels/*.txt")]
        rows = sum(boxes) + any(dest.rglob("91.png"))  # An image that had no box is a row.
        text = f"Write {rows} of {len(report)} rows, in {images} images"
    return text + (f", {relabelled} with a new label." if relabelled else ".")


def counts_of(page):
    open_tab(page, "all")
    return [page.inner_text(name) for name in ("#plan", "#views", "#tally", "#top-pairs")]


@pytest.mark.parametrize("task", TASKS)
def test_the_pages_the_file_and_the_export_agree(task, review_sets, serve, page, tmp_path, seed):
    rescan, out = review_sets(task)
    people, server = Reviewers(task, random.Random(f"{task} {seed}"), out), serve(out)
    pages = {each: [] for each in (page, page.context.new_page())}
    for each in pages:
        each.set_viewport_size(SMALL_WINDOW)
        each.goto(server.address)
    kinds = [*["decide"] * 5, *["undo"] * 3, "load", "rescore", "rescore", "restart"]
    kinds += ["decide_on_a_cluster"] * 2 * (task == "corpus")
    for kind in ["decide", *people.rng.sample(kinds, len(kinds))]:
        one, steps = people.rng.choice([*pages.items()])
        one.bring_to_front()
        if kind == "undo" and steps:
            people.undo(one, steps.pop())
        elif kind == "rescore":
            for each in pages:
                each.evaluate("document.body.classList.add('old')")
            one.click("#rescore")
            for each in (one, *pages):  # The other page reloads by itself.
                each.bring_to_front()
                with suppress(Error):  # It may be reloading already.
                    each.evaluate(POLL)
                each.wait_for_selector("body[data-view]:not(.old)", timeout=120_000)
            shutil.rmtree(fresh := tmp_path / "fresh", ignore_errors=True)
            fresh.mkdir()
            if (out / "decisions.csv").exists():
                shutil.copy(out / "decisions.csv", fresh)
            rescan(fresh)
            pd.testing.assert_frame_equal(report_of(out), report_of(fresh), atol=1e-5)
            assert promise_of(out, tmp_path / "a") == promise_of(fresh, tmp_path / "b")
        elif kind == "restart":
            server.stop()
            server = serve(out)
            for each, own in pages.items():
                each.goto(server.address)
                own.clear()
        elif kind != "undo" and (step := getattr(people, kind)(one)):
            steps.append(step)
        wait_for_the_file(one, out, people.wanted)
        promise, report = promise_of(out, tmp_path / "a"), report_of(out)
        for each in pages:
            each.evaluate(POLL)
            expect(each.locator("#tally")).to_have_text(f"{len(people.wanted)} decided")
            expect(each.locator("#plan")).to_contain_text(promise)
        if kind == "rescore" and (left := int(report.suspect.drop([*people.wanted]).sum())):
            expect(one.locator("#todo")).to_contain_text(f"Review {left} ")


@pytest.mark.parametrize("task", TASKS)
def test_the_offline_page_counts_as_the_server_does(task, review_sets, serve, page, tmp_path, seed):
    _, out = review_sets(task)
    people = Reviewers(task, random.Random(f"offline {task} {seed}"), out)
    page.set_viewport_size(SMALL_WINDOW)
    page.goto((out / "report.html").as_uri())
    for _ in range(10):
        people.decide(page)
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(out / "decisions.csv")
    assert saved(out) == people.wanted
    expect(page.locator("#plan")).to_contain_text(promise_of(out, tmp_path / "clean"))
    offline = counts_of(page)
    page.goto(serve(out).address)
    assert [text.removesuffix("\nSelection\nAudit") for text in counts_of(page)] == offline
