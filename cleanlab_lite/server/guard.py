"""Keep other users and other sites out, and turn each kind of error into its answer."""

import json
import logging
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from cleanlab_lite.errors import InputError, StoreError

HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
NO_TOKEN = "Open the whole link that ilfb review printed last. It ends in a token."
_FOREIGN = "Only the review page itself may ask this. A proxy must pass on the header Host."
_BUG = "ilfb failed, and its terminal says where. The decisions that are shown are saved."

Handler = Callable[[Request, Any], Any]
"""Takes the request and its JSON body, and runs on a thread."""
Value = TypeVar("Value")


class Malformed(Exception):
    """The request is not one that the page makes."""


class NotFound(Exception):
    """The report has no such row, tab or cluster."""


def checked(value: object, kind: type[Value]) -> Value:
    if not isinstance(value, kind):
        raise Malformed
    return value


def field(body: object, name: str, kind: type[Value], default: Value | None = None) -> Value:
    value = checked(body, dict).get(name)
    return checked(default if value is None else value, kind)


def number(query: Mapping[str, str], name: str, default: int) -> int:
    text = query.get(name) or str(default)
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise Malformed
    return int(text)


def guarded(handler: Handler, token: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        if not has_token(request, token):
            return error(403, NO_TOKEN)
        if _is_foreign(request):
            return error(403, _FOREIGN)
        try:
            body = await _body(request) if request.method == "POST" else None
            result = await run_in_threadpool(handler, request, body)
            response = result if isinstance(result, Response) else _json(200, result)
        except Malformed:
            return error(400, "The request is malformed.")
        except NotFound:
            return error(404, "The report has no such thing.")
        except (InputError, StoreError) as fault:
            if request.scope["path"] == "/":
                return PlainTextResponse(f"{fault}\nThen reload this page.", 409, HEADERS)
            return error(409, str(fault))
        except OSError as fault:
            return error(507, f"{fault.filename or 'Cannot write'}: {fault.strerror}.")
        except Exception:
            logging.getLogger("uvicorn.error").exception("%s failed", request.url.path)
            return error(500, _BUG)
        response.headers.update(HEADERS)
        return response

    return endpoint


def has_token(request: Request, token: str) -> bool:
    """It is in the address, since a cookie would also go to every other port of this machine."""
    given = request.query_params.get("token", "")
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())


def error(status: int, message: str) -> Response:
    return _json(status, {"error": message})


def _json(status: int, content: object) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, HEADERS, "application/json")


async def _body(request: Request) -> object:
    try:
        return json.loads(await request.body())
    except (ClientDisconnect, RecursionError, ValueError):
        raise Malformed from None


def _is_foreign(request: Request) -> bool:
    """Whether another site sent the request. A proxy may give this server any name.

    Browsers say so themselves, except over plain HTTP to another machine.
    """
    headers = request.headers
    if request.method == "POST" and headers.get("content-type") != "application/json":
        return True
    if site := headers.get("sec-fetch-site"):
        opens_page = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        return site not in ("none", "same-origin") and not opens_page
    names = (headers.get("host"), headers.get("x-forwarded-host"))
    return "origin" in headers and headers["origin"].partition("://")[2] not in filter(None, names)
