"""An S3 server and a Ray cluster on loopback. Neither asks anything of another address."""

import os
import secrets
import socket
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from unittest.mock import patch

import psutil

S3_SETTINGS = {
    "AWS_ACCESS_KEY_ID": "x",
    "AWS_SECRET_ACCESS_KEY": "x",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": "127.0.0.1,127.0.0.2,127.0.0.3",
}
RAY_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
"""The driver needs these too."""
HEAD, SECOND = "127.0.0.2", "127.0.0.3"
"""Ray would replace 127.0.0.1 with the machine's outer address."""


@contextmanager
def s3_server():
    """`gets` has the key and the size of each answer. `cut(key)` says which ones break off."""
    import boto3
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    def serve(environ, start):
        body = b"".join(app(environ, start))
        if environ["REQUEST_METHOD"] == "GET" and (key := environ["PATH_INFO"][6:]):
            bucket.gets.append((key, len(body)))
            return [body[:9] if bucket.cut(key) else body]
        return [body]

    def upload(files, prefix):
        for name, content in files.items():
            bucket.client.put_object(Bucket="sets", Key=prefix + name, Body=content)

    bucket = SimpleNamespace(gets=[], cut=lambda key: False, upload=upload)
    app, server = create_backend_app("s3"), make_server("127.0.0.1", 0, serve, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    with patch.dict(os.environ, S3_SETTINGS, AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}"):
        bucket.client = boto3.Session().client("s3")
        bucket.client.create_bucket(Bucket="sets")
        yield bucket
    server.shutdown()


def free_port():
    with socket.create_server((HEAD, 0)) as server:
        return server.getsockname()[1]


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


@contextmanager
def ray_cluster(cores=(1, 1)):
    """Two nodes, each with a home, a cache and a working folder of its own, and no weights."""
    address, nodes = f"{HEAD}:{free_port()}", []
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:

        def start(host, count, *options):
            (home := Path(folder, host)).mkdir()
            # Without this file, the head asks the clouds' metadata addresses where it is.
            (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
            env = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "HF_"))}
            env |= S3_SETTINGS | {"HOME": str(home), "ILFB_CACHE": str(home / "cache")}
            # With usage statistics off, the head would still report that they are.
            env |= {"HF_HUB_OFFLINE": "1", "RAY_USAGE_STATS_REPORT_URL": "no address"}
            # The head would otherwise look up its route to the internet.
            env |= RAY_SETTINGS | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(host != HEAD))}
            command = [Path(sys.executable).with_name("ray"), "start", "--block", *options]
            command += ["--node-ip-address", host, "--num-cpus", str(count), "--num-gpus", "0"]
            command += ["--disable-usage-stats", "--object-store-memory", str(1 << 30)]
            command += ["--min-worker-port", "0", "--max-worker-port", "0"]
            command += ["--dashboard-agent-listen-port", "0"]
            with (log := home / "log").open("w") as file:
                nodes.append(psutil.Popen(command, cwd=home, env=env, stdout=file, stderr=file))
            while "will now block" not in log.read_text():
                assert nodes[-1].poll() is None, log.read_text()
                time.sleep(0.2)

        try:
            head = ["--head", "--port", address.split(":")[1], "--include-dashboard", "false"]
            start(HEAD, cores[0], *head, "--temp-dir", folder, "--no-monitor")
            start(SECOND, cores[1], "--address", address)
            yield SimpleNamespace(address=address, nodes=nodes, folder=Path(folder))
        finally:
            for node in nodes:
                kill_tree(node)
                node.wait()


def busy_workers(node):
    """The node's actors that are at work on a batch."""
    found = []
    for process in node.children(recursive=True):
        with suppress(psutil.Error):
            title = " ".join(process.cmdline())
            found += [process] if "MapWorker" in title and ".submit" in title else []
    return found
