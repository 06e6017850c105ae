"""The review server's routes."""

import base64
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock, Thread
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from cleanlab_lite.commands.audit import run_audit
from cleanlab_lite.commands.export import run_export
from cleanlab_lite.decisions.decision import Decision
from cleanlab_lite.decisions.sources import Incoming, read_incoming
from cleanlab_lite.errors import InputError, StoreError
from cleanlab_lite.formats.cleaned_set import safe_name
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.decode import ImageFault
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.server import guard
from cleanlab_lite.server.exports import plan_export, read_form
from cleanlab_lite.server.guard import Handler, Malformed, NotFound, checked, field
from cleanlab_lite.server.rescoring import Rescorer
from cleanlab_lite.server.review import Review, scan_stamp
from cleanlab_lite.server.undo import UndoLog
from cleanlab_lite.settings import AuditConfig

_WARM_UP_AFTER = 10
"""Steps. By then a rescore is likely, so its slow part starts in the background."""


class ReviewServer:
    def __init__(self, out: Path, progress: Progress) -> None:
        self._out, self._progress, self._lock = out, progress, RLock()
        self.token, self.launch_token = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        """Other users can read a browser's command line, so `launch_token` works only once."""
        self._review, self._undo = Review(out), UndoLog()
        self._rescorer, self._rescoring = Rescorer(out, self._review.report), 0

    def app(self) -> Starlette:
        reads: dict[str, Handler] = {
            "/": lambda *_: HTMLResponse(self._current().page()),
            "/picture/{row:int}": self._image,
            "/api/regions/{row:int}": self._regions,
            "/api/rows": lambda request, _: self._current().query(request.query_params),
            "/api/cluster/{n:int}": lambda request, _: self._current().members(
                request.path_params["n"]
            ),
        }
        writes: dict[str, Handler] = {
            "/api/status": self._status,
            "/api/decide": self._decide,
            "/api/undo": self._take_back,
            "/api/load": self._load,
            "/api/rescore": self._rescore,
            "/api/audit": self._draw,
            "/api/plan": self._plan,
            "/api/export": self._export,
        }
        routes = [
            Route(path, guard.guarded(each, self.token), methods=[method])
            for method, handlers in (("GET", reads), ("POST", writes))
            for path, each in handlers.items()
        ]
        return Starlette(routes=[*routes, Route("/launch", self._launch)])

    async def _launch(self, request: Request) -> Response:
        if not guard.has_token(request, self.launch_token):
            return guard.error(403, guard.NO_TOKEN)
        self.launch_token = secrets.token_urlsafe(24)
        return RedirectResponse(f"./?token={self.token}", 303, guard.HEADERS)

    def _current(self) -> Review:
        with self._lock:
            if scan_stamp(self._out) != self._review.stamp and not self._rescoring:
                self._review = Review(self._out)
                self._rescorer = Rescorer(self._out, self._review.report)
            return self._review

    @contextmanager
    def _editing(self) -> Iterator[Review]:
        with self._lock, (review := self._current()).lock:
            yield review

    def _row(self, request: Request) -> tuple[Review, int]:
        review, row = self._current(), request.path_params["row"]
        if (
            row >= len(review.report)
            or request.query_params.get("scan", review.stamp) != review.stamp
        ):
            raise NotFound  # A later scan may have another image in that row.
        return review, row

    def _image(self, request: Request, _: Any) -> Response:
        review, row = self._row(request)
        options = {name: name in request.query_params for name in ("whole", "full", "blind")}
        try:
            image, kind = review.previews.encoded(row, **options)
        except ImageFault:
            raise NotFound from None
        return Response(image, media_type=kind)

    def _regions(self, request: Request, _: Any) -> Any:
        review, row = self._row(request)
        return review.regions(row, "blind" in request.query_params)

    def _status(self, _: Request, asked: Any) -> Any:
        rows = [checked(row, int) for row in field(asked, "rows", list, [])]
        return self._current().status(rows, field(asked, "only", str, ""))

    def _decide(self, _: Request, body: Any) -> Any:
        lines = [
            Line(*(field(e, name, str, "") for name in Line._fields)) for e in checked(body, list)
        ]
        with self._editing() as review:
            step = self._undo.record(review.editor.put(lines))
        if step == _WARM_UP_AFTER:
            Thread(target=self._warm_up, daemon=True).start()
        return {"step": step}

    def _take_back(self, _: Request, body: Any) -> Any:
        with self._editing() as review:
            return {"left": self._undo.undo(field(body, "step", int), review.editor)}

    def _warm_up(self) -> None:
        with suppress(InputError, StoreError):  # A rescore will meet it too, and report it.
            self._rescorer.warm_up()

    def _load(self, _: Request, body: Any) -> Any:
        """A file with clashes is loaded only if the request answers these very clashes."""
        file = _read_upload(field(body, "name", str), field(body, "content", str))
        with self._editing() as review:
            loading = review.editor.preview(file)
            question = fingerprint([repr(clash) for clash in loading.clashes])
            if loading.clashes and field(body, "question", str, "") != question:
                cards = review.counts().page.short_cards([clash.row for clash in loading.clashes])
                clashes = [
                    card | {"old": _as_line(clash.old), "new": _as_line(clash.new)}
                    for card, clash in zip(cards, loading.clashes, strict=True)
                ]
                return {"question": question, "clashes": clashes, "count": loading.count}
            edits = review.editor.load(file, field(body, "file_wins", bool, True))
            step = self._undo.record(edits)
        return {
            "step": step,
            "changed": len(edits),
            "count": loading.count,
            "warnings": loading.warnings,
        }

    def _rescore(self, *_: Any) -> Any:
        with self._lock:
            self._current().counts()
            self._rescoring += 1
        try:
            self._rescorer.rescore()
            with self._lock:
                self._review = Review(self._out, self._review)
        finally:
            with self._lock:
                self._rescoring -= 1
        self._progress.note("Rescored")
        return {}

    def _draw(self, _: Request, body: Any) -> Any:
        with self._editing() as review:
            seed = design.seed + 1 if (design := review.design()) else 0
            return run_audit(self._out, AuditConfig(field(body, "size", int), seed), SILENT)

    def _plan(self, _: Request, form: Any) -> Any:
        review = self._current()
        return plan_export(review, *read_form(form, review.report.task))

    def _export(self, _: Request, form: Any) -> Any:
        return run_export(self._out, *read_form(form, self._current().report.task), self._progress)


def _read_upload(name: str, content: str) -> Incoming:
    """`content` is in base 64, so that the file is decoded as one that --decisions names."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, safe_name(name, keep_suffix=True))
        try:
            path.write_bytes(base64.b64decode(content, validate=True))
        except (IsADirectoryError, ValueError):
            raise Malformed from None
        try:
            return read_incoming(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), path.name)) from None


def _as_line(decision: Decision | None) -> dict[str, str] | None:
    return {"decision": decision.action, "label": decision.label or ""} if decision else None
