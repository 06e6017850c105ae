"""How quickly the served page answers, on a large set and after many decisions.

python benchmarks/review_page.py [ROWS]
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from cleanlab_lite import scan
from sets import corrupt, print_table, scratch

SAVED = 10_000
KEYS = 30


def timed(page: Page, act: str, until: str) -> float:
    """The seconds from the script `act` until the script `until` is true, by the page's clock."""
    return page.evaluate(
        f"""async () => {{
          const start = performance.now();
          {act};
          while (!({until})) await new Promise((resume) => setTimeout(resume, 1));
          return (performance.now() - start) / 1000;
        }}"""
    )


def measure(out: Path, page: Page) -> dict[str, float]:
    start, command = time.monotonic(), [Path(sys.executable).with_name("ilfb"), "review", out]
    with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        address = re.search(r"http://\S+", server.stdout.readline())[0]
        times, start = {"Start the server": time.monotonic() - start}, time.monotonic()
        page.goto(address)
        page.wait_for_selector(".card")
        times["Open the page"] = time.monotonic() - start
        drop = (
            "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'd', bubbles: true}))"
        )
        stamped = "document.querySelectorAll('[data-decision=drop]').length > {}"
        counted = "document.getElementById('tally').textContent != {!r}"
        shown, follows = [], []
        for count in range(KEYS):
            tally = page.inner_text("#tally")
            shown.append(timed(page, drop, stamped.format(count)))
            follows.append(shown[-1] + timed(page, "", counted.format(tally)))
        times |= {"Save a decision": np.median(shown), "The counts follow": np.median(follows)}
        search = "Object.assign(document.getElementById('search'), {value: 'x'}).oninput()"
        times["Search"] = timed(page, search, "!document.querySelector('.card')")
        server.kill()
    return times


def main(count: int = 200_000) -> None:
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 10, count)
    features = (np.eye(10, 16)[truth] + 0.2 * rng.normal(size=(count, 16))).astype("f4")
    with scratch() as out, sync_playwright() as playwright:
        labels = pd.DataFrame({"label": corrupt(truth, 0.1, "random")})
        report = scan(labels, out, embeddings=features).to_pandas()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        first = measure(out, page)
        lines = report.sample(SAVED, random_state=0)[["id", "sha256"]].assign(decision="confirm")
        lines.to_csv(out / "decisions.csv", index=False)
        later = measure(out, page)
    rows = ([name, first[name], later[name], later[name] / first[name]] for name in first)
    header = ("Seconds", "No decisions", f"{SAVED:,} decisions", "Ratio")
    print_table(f"The served page, with {count:,} rows", header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
