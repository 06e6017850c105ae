import gc
import os
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from cleanlab_lite import scan
from ilfb.main import main
from making import ILFB, contents, wardrobe, words_of, write_tree
from reviewing import Served, make_set
from servers import s3_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")
expect.set_options(timeout=30_000)  # As long as other waits. The workers outnumber the cores.


@dataclass
class Run:
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        base = tmp_path_factory.getbasetemp()  # xdist's workers share the folder above theirs.
        home = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("ILFB_CACHE", str(home / "cache"))
        for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ILFB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cold_cache(scanned, tmp_path, monkeypatch):
    """A cache that knows no image. It has the converted networks, which are slow to make."""
    engines = Path(os.environ["ILFB_CACHE"], "ilfb-engines")
    (tmp_path / "cache" / engines.name).mkdir(parents=True)
    for path in [*engines.glob("[!.]*.graph"), *engines.glob("[!.]*.json")]:
        (tmp_path / "cache" / engines.name / path.name).hardlink_to(path)
    monkeypatch.setenv("ILFB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def bucket():
    with s3_server() as found:
        yield found


@pytest.fixture
def ilfb(tmp_path, monkeypatch, capsys):
    """The command's entry point in this process, which saves importing torch each time."""
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        monkeypatch.setattr(sys, "argv", words_of("ilfb", *words))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        gc.unfreeze()
        result = Run(*capsys.readouterr())
        assert stop.value.code == code, result.out + result.err
        return result

    return run


@pytest.fixture
def installed(tmp_path):
    """The installed command, in a process of its own."""

    def run(*words, code=0, before=(), **options):
        command = words_of(*before, ILFB, *words)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return Run(done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def scanned(tmp_path_factory, own_cache):
    """A folder `data` with 9 wrong labels, and its scan `out`. Tests must change neither."""
    home = tmp_path_factory.mktemp("scanned")
    files = wardrobe(wrong=3, prefix="train/") | wardrobe(30, 40, prefix="test/")
    scan(write_tree(home / "data", files), home / "out", image_size=112)
    before = contents(home)
    yield home
    assert contents(home) == before


@pytest.fixture
def out(scanned, tmp_path):
    """A copy of that scan, in the folder `out`, for a test that decides on its images."""
    return Path(shutil.copytree(scanned / "out", tmp_path / "out"))


@pytest.fixture
def torchrun():
    """The words that start a command as two ranks on this machine."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ("--master-addr", "127.0.0.1", "--master-port", free.getsockname()[1])
    return ILFB.with_name("torchrun"), "--nproc-per-node", 2, *address, "--no-python"


@pytest.fixture(scope="session")
def browser():
    # The headless shell takes about half the time of the whole browser.
    installed = map(shutil.which, ("chromium-headless-shell", "chromium", "google-chrome"))
    path = os.environ.get("CHROMIUM") or next(filter(None, installed), None)
    if not path:
        pytest.skip("needs chromium-headless-shell or chromium on PATH, or a path in CHROMIUM")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--disable-gpu",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    page, errors = context.new_page(), []
    context.on("weberror", lambda error: errors.append(error.error))
    yield page
    context.close()
    assert errors == []


@pytest.fixture(scope="session")
def _review_sets(tmp_path_factory, own_cache):
    @cache
    def scanned(task):
        home = tmp_path_factory.mktemp(task)
        (rescan := make_set(task, home))(home / "out")
        return rescan, home / "out"

    return scanned


@pytest.fixture
def review_sets(_review_sets, tmp_path, monkeypatch):
    """For a task: a function that scans its small set, and a copy of that scan to decide on."""
    monkeypatch.chdir(tmp_path)

    def copy(task):
        rescan, out = _review_sets(task)
        return rescan, Path(shutil.copytree(out, tmp_path / "out"))

    return copy


@pytest.fixture
def serve():
    """Serve a scan's review page from this process."""
    started = []

    def start(out):
        started.append(Served(Path(out).absolute()))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def review(tmp_path):
    """Start `ilfb review` on a scan. Gives its address and its process."""
    started = []

    def start(out, *options, browser=False):
        opening = "--browser" if browser else "--no-browser"
        command = words_of(ILFB, "review", out, opening, *options)
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        return re.search(r"http://\S+", started[-1].stdout.readline())[0], started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
