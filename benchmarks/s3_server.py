"""A read-only S3 server on loopback, with a delay on each request. It serves a folder of buckets.

python benchmarks/s3_server.py FOLDER PORT SECONDS

It shares the processor with the scan, so it does far less for a request than moto would.
`/sent` gives the bytes of objects that were sent since it was last asked.
"""

import asyncio
import sys
from pathlib import Path
from xml.sax.saxutils import escape

from aiohttp import web

_PAGE = 1000


def application(root: Path, delay: float) -> web.Application:
    sent, listings = [0], dict[tuple[str, str], list[str]]()

    def entry(bucket: str, key: str) -> str:
        found = (root / bucket / key).stat()
        tag = f'<ETag>"{found.st_mtime_ns}"</ETag><LastModified>2020-01-01T00:00:00Z</LastModified>'
        return f"<Contents><Key>{escape(key)}</Key><Size>{found.st_size}</Size>{tag}</Contents>"

    async def listing(request: web.Request) -> web.Response:
        await asyncio.sleep(delay)
        bucket, prefix = request.match_info["bucket"], request.query.get("prefix", "")
        if not (start := int(request.query.get("continuation-token", 0))):
            files = (path for path in (root / bucket / prefix).rglob("*") if path.is_file())
            listings[bucket, prefix] = sorted(str(x.relative_to(root / bucket)) for x in files)
        keys = listings[bucket, prefix]
        text = "".join(entry(bucket, key) for key in keys[start : start + _PAGE])
        if start + _PAGE < len(keys):
            text += f"<NextContinuationToken>{start + _PAGE}</NextContinuationToken>"
            text += "<IsTruncated>true</IsTruncated>"
        return web.Response(text=f"<ListBucketResult>{text}</ListBucketResult>")

    async def content(request: web.Request) -> web.StreamResponse:
        await asyncio.sleep(delay)
        path = root / request.match_info["bucket"] / request.match_info["key"]
        if not path.is_file():
            return web.Response(status=404)
        sent[0] += len(range(path.stat().st_size)[request.http_range])
        return web.FileResponse(path)

    async def count(request: web.Request) -> web.Response:
        total, sent[0] = sent[0], 0
        return web.Response(text=str(total))

    routes = {"/sent": count, "/{bucket}": listing, "/{bucket}/{key:.+}": content}
    (app := web.Application()).add_routes(web.get(*each) for each in routes.items())
    return app


if __name__ == "__main__":
    app = application(Path(sys.argv[1]), float(sys.argv[3]))
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), print=None)
