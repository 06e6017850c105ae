"""Listen on an address, and say which links lead to the page."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from errno import EACCES, EADDRINUSE
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.schema import scan_folder
from cleanlab_lite.server.app import ReviewServer
from cleanlab_lite.storage import REPORT, ensure_writable


@pillow_settings()
def serve(
    out: Path, host: str, port: int, progress: Progress, ready: Callable[[str, str], None]
) -> None:
    """`ready` is given the page's address, and one for a browser. Port 0 is any free one."""
    out = scan_folder(out)
    if (out / REPORT).is_file():  # Otherwise the server says what is missing.
        ensure_writable(out, "Decisions are saved there. Copy it to a place that can be written.")
    server = ReviewServer(out, progress)
    listener = _listen(host, port)
    address, port = ip_address(listener.getsockname()[0]), listener.getsockname()[1]
    is_everywhere, query = address.is_unspecified, f"?token={server.token}"
    name = ("127.0.0.1" if address.version == 4 else "::1") if is_everywhere else host
    home = f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
    ready(f"{home}/{query}", f"{home}/launch?token={server.launch_token}")
    if prefix := os.environ.get("JUPYTERHUB_SERVICE_PREFIX"):
        progress.note(f"On JupyterHub, add this to the hub's address: {prefix}proxy/{port}/{query}")
    if is_everywhere:
        progress.note(f"From another machine, put this one's name in place of {name}")
    if not address.is_loopback:
        progress.note("The link and the images are not encrypted. On an open network, use ssh -L")
    config = uvicorn.Config(
        server.app(), log_level="error", lifespan="off", timeout_graceful_shutdown=1
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        if not host.strip():  # To a socket, that means every address.
            raise ValueError
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno in (EADDRINUSE, EACCES):
            reason = os.strerror(error.errno)
            raise InputError(f"Cannot use port {port}: {reason}. Leave out --port.") from None
        raise InputError(
            f"Cannot listen on '{host}'. --host takes an address of this machine with no port, or "
            "0.0.0.0 for all of them."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
