"""Listen on loopback until Ctrl-C."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.decode import pillow_settings
from cleanlab_lite.progress import Progress
from cleanlab_lite.server.app import ReviewServer
from cleanlab_lite.storage import ensure_writable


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
