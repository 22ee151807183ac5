"""The manual, served beside the page, so that it is there offline and fits this version."""

import html
import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from freqcore.bundled import bundled

_FOLDERS = ("docs", "checkpoints", "assets", "notebooks")
_KINDS = (".md", ".png", ".txt", ".ipynb")
_FRAME = (Path(__file__).parent / "templates/manual.html").read_text(encoding="utf-8")


def route() -> Route:
    return Route("/lab_api/manual/{name:path}", _serve)


@cache
def _files() -> dict[str, Path]:
    """All that may be asked for, by its path in the repository, which is how pages link."""
    files: dict[str, Path] = {}
    for name, folder in ((name, bundled(name)) for name in _FOLDERS):
        found = (path for path in sorted(folder.rglob("*")) if path.suffix in _KINDS)
        files |= {f"{name}/{path.relative_to(folder).as_posix()}": path for path in found}
    return files


def _serve(request: Request) -> Response:
    if (path := _files().get(request.path_params["name"])) is None:
        return Response("The manual has no such page.", 404, media_type="text/plain")
    if path.suffix == ".md":
        return HTMLResponse(_page(path))
    return FileResponse(path, filename=path.name if path.suffix == ".ipynb" else None)


@cache
def _page(path: Path) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(path.read_text(encoding="utf-8"))
    for token, text in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", re.sub(r"[^\w\- ]", "", text.content.lower()).replace(" ", "-"))
    pages = {name: x for name, x in _files().items() if re.fullmatch(r"docs/.*\.md", name)}
    links = " ".join(f'<a href="../{name}">{_title(x)}</a>' for name, x in pages.items())
    body = markdown.renderer.render(tokens, markdown.options, {})
    return Template(_FRAME).substitute(title=_title(path), links=links, body=body)


def _title(path: Path) -> str:
    return html.escape(path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))
