"""How a link to the page looks in a chat or a post, which read its HTML and run nothing."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PICTURE = "lab_api/preview.png"
_THEIRS = re.compile(rb'<meta\s+(?:property="og:|name="twitter:)[^>]*>\s*')
_ROOT = re.compile(rb'"root": ?"(https?://[^"]+)"')  # The address as visitors know it.


@dataclass
class Previews:
    """Middleware that puts our tags in place of Gradio's, which come first and so would win."""

    app: ASGIApp
    title: str
    description: str
    picture: Callable[[], bytes]  # A PNG.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", "")).strip("/")
        if scope["type"] == "http" and path == _PICTURE:
            return await Response(self.picture(), media_type="image/png")(scope, receive, send)
        if scope["type"] != "http" or path or scope["method"] != "GET":
            return await self.app(scope, receive, send)
        start: Message = {}

        async def rewriting(message: Message) -> None:
            if message["type"] == "http.response.start":
                return start.update(message)
            if message["type"] == "http.response.body" and start:
                if not message.get("more_body"):
                    message["body"] = self._retagged(message.get("body", b""), Request(scope))
                    MutableHeaders(scope=start)["content-length"] = str(len(message["body"]))
                await send(dict(start))
                start.clear()
            await send(message)

        await self.app(scope, receive, rewriting)

    def _retagged(self, page: bytes, request: Request) -> bytes:
        root = found[1].decode() if (found := _ROOT.search(page)) else str(request.base_url)
        facts = {
            'property="og:type"': "website",
            'property="og:title"': self.title,
            'property="og:description"': self.description,
            'property="og:image"': f"{root.rstrip('/')}/{_PICTURE}",
            'name="twitter:card"': "summary_large_image",
        }
        tags = "".join(f'<meta {name} content="{html.escape(x)}">' for name, x in facts.items())
        return _THEIRS.sub(b"", page).replace(b"<head>", b"<head>" + tags.encode(), 1)
