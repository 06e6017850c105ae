"""The review server: its routes, and the guard that keeps other users and other sites out."""

import json
import secrets
import shutil
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from threading import RLock, Thread
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from cleanlab_lite.commands.export import run_export
from cleanlab_lite.decisions.sources import read_incoming
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import safe_name
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.images.decode import ImageFault, pillow_settings
from cleanlab_lite.progress import Progress
from cleanlab_lite.server.rescoring import Rescorer
from cleanlab_lite.server.review import Review, scan_stamp
from cleanlab_lite.settings import ExportCleaningConfig, ExportConfig
from cleanlab_lite.storage import ensure_writable

_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = "Open the whole link that ilfb review printed last. It ends in a token."
_WARM_UP_AFTER = 10
"""Decisions. By then a rescore is likely, so its slow part starts in the background."""

Handler = Callable[[Request, Any], Any]


class ReviewServer:
    """Each handler takes the request and its JSON body, and runs on a thread."""

    def __init__(self, out: Path, progress: Progress) -> None:
        self._out, self._progress, self._lock = out, progress, RLock()
        self.token, self.launch_token = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        """Other users can read a browser's command line, so `launch_token` works only once."""
        self._review = Review(out)
        self._rescorer, self._rescoring, self._saves = Rescorer(out, self._review.report), 0, 0

    def app(self) -> Starlette:
        reads: dict[str, Handler] = {
            "/": self._page,
            "/picture/{row:int}": self._image,
            "/api/rows": lambda request, _: self._current().query(request.query_params),
            "/api/cluster/{number:int}": self._members,
            "/api/status": lambda *_: self._current().status(),
            "/api/decisions": lambda *_: self._current().lines(),
        }
        writes: dict[str, Handler] = {
            "/api/decide": self._decide,
            "/api/load": self._load,
            "/api/rescore": self._rescore,
            "/api/export": self._export,
        }
        routes = [
            Route(path, _guarded(each, self.token), methods=[method])
            for method, handlers in (("GET", reads), ("POST", writes))
            for path, each in handlers.items()
        ]
        return Starlette(routes=[*routes, Route("/launch", self._launch)])

    async def _launch(self, request: Request) -> Response:
        if not _has_token(request, self.launch_token):
            return _error(403, _NO_TOKEN)
        self.launch_token = secrets.token_urlsafe(24)
        return RedirectResponse(f"/?token={self.token}", 303, _HEADERS)

    def _page(self, *_: Any) -> Response:
        (review := self._current()).decisions()
        return HTMLResponse(review.page)

    def _current(self) -> Review:
        with self._lock:
            if scan_stamp(self._out) != self._review.stamp and not self._rescoring:
                self._review = Review(self._out)
                self._rescorer = Rescorer(self._out, self._review.report)
            return self._review

    def _image(self, request: Request, _: Any) -> Response:
        image, kind = self._review.previews.encoded(
            request.path_params["row"], "full" in request.query_params
        )
        return Response(image, media_type=kind)

    def _members(self, request: Request, _: Any) -> Any:
        return self._current().data.members(request.path_params["number"])

    def _decide(self, _: Request, lines: Any) -> Any:
        with self._lock:
            review, self._saves = self._current(), self._saves + 1
            review.decide([Line(*(str(each.get(n) or "") for n in Line._fields)) for each in lines])
            if self._saves == _WARM_UP_AFTER:
                Thread(target=self._warm_up, daemon=True).start()
            return review.status()

    def _warm_up(self) -> None:
        with suppress(InputError):  # A rescore will meet it too, and report it.
            self._rescorer.warm_up()

    def _load(self, _: Request, file: Any) -> Any:
        path = self._out / ".ilfb-loaded" / safe_name(file["name"])  # A file is known by its path.
        with self._lock:
            path.parent.mkdir(exist_ok=True)
            try:
                path.write_text(file["text"], encoding="utf-8", newline="")
                warnings = self._current().store.update([path]).warnings
                loaded = sum(line.decides for line in read_incoming(path).lines)
            except InputError as error:
                raise InputError(str(error).replace(str(path), path.name)) from None
            finally:
                shutil.rmtree(path.parent)
        return {"loaded": loaded, "warnings": warnings}

    def _rescore(self, *_: Any) -> Any:
        with self._lock:
            self._current()
            self._rescoring += 1
        try:
            self._rescorer.rescore()
            with self._lock:
                self._review = Review(self._out)
        finally:
            with self._lock:
                self._rescoring -= 1
        self._progress.note("Rescored")
        return {}

    def _export(self, _: Request, form: Any) -> Any:
        cleaning = ExportCleaningConfig("relabel" if form.get("relabel") else "drop")
        dest = Path(form["dest"]).expanduser().absolute()
        return run_export(self._out, ExportConfig(dest), cleaning, self._progress)


def _guarded(handler: Handler, token: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            if not _has_token(request, token):
                response: Response = _error(403, _NO_TOKEN)
            elif _is_foreign(request):
                response = _error(403, "Only the review page itself may ask this.")
            else:
                body = json.loads(await request.body()) if request.method == "POST" else None
                result = await run_in_threadpool(handler, request, body)
                response = result if isinstance(result, Response) else JSONResponse(result)
        except InputError as error:
            response = _error(409, str(error))
        except OSError as error:
            response = _error(507, f"{error.filename or 'Cannot write'}: {error.strerror}.")
        except (ImageFault, LookupError):
            response = _error(404, "The report has no such thing.")
        except (AttributeError, TypeError, ValueError):
            response = _error(400, "The request is malformed.")
        response.headers.update(_HEADERS)
        return response

    return endpoint


def _has_token(request: Request, token: str) -> bool:
    """It is in the address, since a cookie would also go to every other port of this machine."""
    given = request.query_params.get("token", "")
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())


def _is_foreign(request: Request) -> bool:
    """Whether another site sent the request, or reached this port under a name of its own."""
    headers, host = request.headers, request.headers.get("host", "")
    opens_page = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return (
        host.partition(":")[0] not in _HOSTS
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or (headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_page)
        or (request.method == "POST" and headers.get("content-type") != "application/json")
    )


def _error(status: int, message: str) -> Response:
    return Response(json.dumps({"error": message}), status, media_type="application/json")


@pillow_settings()
def serve(out: Path, port: int, progress: Progress, ready: Callable[[str, str], None]) -> None:
    """`ready` is given the page's address, and one for a browser. Port 0 is any free one."""
    out = out.parent if out.is_file() else out
    server = ReviewServer(out, progress)
    ensure_writable(out, "Decisions are saved there. Copy it to a place that can be written.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {error.strerror}. Leave out --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    home = f"http://127.0.0.1:{listener.getsockname()[1]}"
    ready(f"{home}/?token={server.token}", f"{home}/launch?token={server.launch_token}")
    config = uvicorn.Config(
        server.app(), log_level="error", lifespan="off", timeout_graceful_shutdown=1
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
