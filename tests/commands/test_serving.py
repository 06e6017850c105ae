"""ilfb review from elsewhere, with many decisions, and when it fails."""

import json
import socket
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from cleanlab_lite.decisions import following, sheet
from cleanlab_lite.server.review import Review
from making import blobs, decide, with_embeddings
from reviewing import ask, saved

PREFIX = "/user/ada/proxy/8000"


@pytest.fixture
def proxy():
    """As JupyterHub's, it serves only below a path. `host` is the name that it passes on."""
    started = []

    def start(address, host):
        class Forward(BaseHTTPRequestHandler):
            def do_GET(self):
                if not self.path.startswith(PREFIX):
                    return self.send_error(404)
                path = "/" + self.path.removeprefix(PREFIX).removeprefix("/")
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                connection = HTTPConnection(urlsplit(address).netloc)
                connection.request(self.command, path, body, {**self.headers, "Host": host})
                answer = connection.getresponse()
                self.send_response(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        started.append(ThreadingHTTPServer(("127.0.0.1", 0), Forward))
        Thread(target=started[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{started[-1].server_port}{PREFIX}"

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("slash", ["/", ""])
def test_the_page_works_behind_a_proxy(page, serve, proxy, out, slash):
    address = serve(out).address
    page.goto(f"{proxy(address, 'hub.example.test')}{slash}?{urlsplit(address).query}")
    page.wait_for_function("() => document.querySelector('img.picture')?.naturalWidth > 0")
    page.keyboard.press("d")
    expect(page.locator("#tally")).to_have_text("1 decided")
    assert [*saved(out).values()] == ["drop"]


def test_host_opens_the_server_to_other_addresses(review, out, ilfb):
    """127.0.0.2 stands for the address at which Docker's -p arrives."""
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("needs a second loopback address")
    closed, wide = (review(out, *host)[0] for host in ((), ["--host 0.0.0.0"]))
    with pytest.raises(ConnectionRefusedError):
        ask(closed.replace("127.0.0.1", "127.0.0.2"), "/")
    wide, drop = wide.replace("127.0.0.1", "127.0.0.2"), [{"id": "train/bag/bag-9.png"}]
    headers = {"Host": "box.example.test:8000", "Origin": "http://box.example.test:8000"}
    assert ask(wide, "/api/decide", drop, **headers)[0] == 200
    assert ask(wide.partition("?")[0], "/api/decide", drop, **headers)[0] == 403
    assert "--host takes an address" in ilfb("review out --host 127.0.0.1:80", code=2).err


@pytest.mark.parametrize("fault", [KeyError, IndexError, TypeError, ValueError, AttributeError])
def test_a_bug_in_a_handler_is_logged_and_answered_with_500(serve, out, monkeypatch, caplog, fault):
    def broken(*_):
        raise fault("planted")

    address = serve(out).address
    monkeypatch.setattr(Review, "query", broken)
    status, body = ask(address, "/api/rows?view=all")
    assert status == 500 and "terminal" in json.loads(body)["error"]
    assert "planted" in caplog.text and "Traceback" in caplog.text
    assert urlsplit(address).query not in caplog.text


def test_a_malformed_request_is_not_taken_for_a_bug(serve, out):
    address = serve(out).address
    bodies = {"decide": [{"a": 1}, [1], [{"id": 3}]], "undo": [[], {"step": "x"}]}
    bodies |= {"status": [{"rows": ["a"]}], "plan": [{}], "audit": [{"size": 1.5}]}
    bodies |= {"load": [{"name": "a.csv", "content": "%"}, {"name": "", "content": ""}]}
    found = {ask(address, f"/api/{name}", each)[0] for name, own in bodies.items() for each in own}
    assert found == {ask(address, "/api/rows?view=all&after=x")[0]} == {400}
    assert {ask(address, path)[0] for path in ("/api/cluster/9", "/api/regions/120")} == {404}


def test_one_more_decision_does_not_go_through_the_others(serve, ilfb, tmp_path, monkeypatch):
    """Its time is in benchmarks/review.py. This counts the lines that it reads and writes anew."""
    ilfb("scan", *with_embeddings(tmp_path, *blobs([300, 300])))
    out, calls = tmp_path / "ilfb-scan", []
    decide(out / "decisions.csv", out, dict.fromkeys(map(str, range(500)), "confirm"), note="mine")
    address = serve(out).address
    for kind, name in ((following.Follower, "follow"), (sheet.Sheet, "_text_of")):
        real = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda *a, real=real: calls.append(1) or real(*a))
    for name in ("7", "555"):
        ask(address, "/api/decide", [{"id": name, "decision": "drop"}])
        assert json.loads(ask(address, "/api/status", {})[1])["dropped"]["decision"] > 0
    assert len(calls) == 2
    lines = pd.read_csv(out / "decisions.csv")
    assert (len(lines), lines.decision[7], lines.note[7]) == (501, "drop", "mine")
