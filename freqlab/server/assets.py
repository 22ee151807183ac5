"""Gradio's page and scripts, made light.

Gradio sends its page uncompressed, and compresses each script afresh for every visitor, on the
event loop. A class that arrives together would stall the server for seconds.
"""

import asyncio
import gzip
import re
from dataclasses import dataclass

import brotli
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

FOR_GOOD = {"Cache-Control": "public, max-age=31536000, immutable"}

_BUILT = re.compile(r"/assets/([\w.-]+\.(?:js|css))$")  # Each is named for its content.


@dataclass(frozen=True)
class _Asset:
    media_type: str
    encoded: dict[str, bytes]


class LightAssets:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self._zipped = app, GZipMiddleware(app, compresslevel=4)
        self._assets: dict[str, asyncio.Future[_Asset | None]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "GET":
            return await self.app(scope, receive, send)
        if scope["path"].endswith("/"):
            return await self._zipped(scope, receive, send)
        accepted = Headers(scope=scope).get("accept-encoding", "")
        if (built := _BUILT.search(scope["path"])) and (asset := await self._get(built[1], scope)):
            for encoding, body in asset.encoded.items():
                if encoding in accepted:
                    headers = FOR_GOOD | {"Content-Encoding": encoding, "Vary": "Accept-Encoding"}
                    return await Response(body, 200, headers, asset.media_type)(
                        scope, receive, send
                    )
        await self.app(scope, receive, send)

    async def _get(self, name: str, scope: Scope) -> _Asset | None:
        if name not in self._assets:
            self._assets[name] = asyncio.ensure_future(self._load(scope))
        if (asset := await asyncio.shield(self._assets[name])) is None:
            self._assets.pop(name, None)
        return asset

    async def _load(self, scope: Scope) -> _Asset | None:
        messages: list[Message] = []

        async def collect(message: Message) -> None:
            messages.append(message)

        await self.app({**scope, "headers": [], "extensions": {}}, asyncio.Future, collect)
        if messages[0]["status"] != 200:
            return None
        body = b"".join(message.get("body", b"") for message in messages)
        encoded = await run_in_threadpool(
            lambda: {"br": brotli.compress(body, quality=5), "gzip": gzip.compress(body, 6)}
        )
        return _Asset(Headers(raw=messages[0]["headers"])["content-type"], encoded)
