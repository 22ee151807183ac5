"""The page's own endpoints. They carry raw arrays, which Gradio's events would turn into JSON."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from freqcore.errors import InputError, explained
from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES
from freqlab.server.cache import forget_expired
from freqlab.server.sheet import Sheet
from freqlab.server.site import ROOT, Site, View, settings_of
from freqlab.server.store import add_upload, exports, uploads
from freqlab.server.workers import on_cores

SWEEP_SECONDS = 60

_SETTINGS_BYTES = 2**17
_UNCACHED = {"Cache-Control": "no-store"}


def routes(site: Site) -> list[Route]:
    """Not under a plain /lab, which would be taken for a proxy's sub-path of that name."""
    return [
        Route("/lab_api/view/{name:path}", partial(_view, site), methods=["POST"]),
        Route("/lab_api/upload", _upload, methods=["POST"]),
        Route("/lab_api/export/{token}/{name}", _download),
        # Not a Mount, which finds no file once a proxy has stripped its sub-path.
        Route("/lab_api/{name:path}.js", _script),
    ]


def answer(view: View, settings: Any) -> Sheet:
    """Run a view on JSON or a dict. Whatever the visitor can put right comes back as its error."""
    try:
        with explained():
            return view(settings_of(view).read(settings))
    except InputError as error:
        return Sheet(error=str(error))


@asynccontextmanager
async def housekeeping(site: Site, app: object) -> AsyncIterator[None]:
    """While the server runs, delete what has expired; when it stops, all visitors' files."""

    async def keep_house() -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            for sweep in (uploads.sweep, exports.sweep, forget_expired):
                await run_in_threadpool(sweep)

    warming = (run_in_threadpool(on_cores, tab.warm_up, every=False) for tab in site.tabs)
    tasks = [asyncio.create_task(work) for work in (keep_house(), *warming)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for store in (uploads, exports):
            store.sweep(lifetime=0)


def _fits(request: Request, limit: int) -> bool:
    """The server holds a body to its stated length, so a body that states none is refused."""
    length, chunked = map(request.headers.get, ("content-length", "transfer-encoding"))
    return bool(length and length.isdecimal() and int(length) <= limit and not chunked)


def _reply(content: bytes) -> Response:
    return Response(content, media_type="application/octet-stream", headers=_UNCACHED)


async def _view(site: Site, request: Request) -> Response:
    view = site.views.get(request.path_params["name"])
    if view is None or not _fits(request, _SETTINGS_BYTES):
        return Response(status_code=400)
    settings = await request.body()
    work = partial(on_cores, lambda: answer(view, settings).encode(), every=False)
    return _reply(await run_in_threadpool(work))


async def _upload(request: Request) -> Response:
    if not _fits(request, MAX_FILE_BYTES):
        return Response(status_code=413)
    try:
        with explained():
            async with request.form(max_files=MAX_FILES) as form:
                sent = [x for x in form.getlist("files") if isinstance(x, UploadFile)]
                files = [(x.filename or "", x.file) for x in sent]
                sheet = Sheet(data={"token": await run_in_threadpool(add_upload, files)})
    except InputError as error:
        sheet = Sheet(error=str(error))
    return _reply(sheet.encode())


def _download(request: Request) -> Response:
    with suppress(InputError):
        for path in exports.folder(request.path_params["token"]).iterdir():
            if path.name == request.path_params["name"]:
                return FileResponse(path, filename=path.name, headers=_UNCACHED)
    return Response("That export has expired. Export it again.", 404, media_type="text/plain")


async def _script(request: Request) -> Response:
    name = f"{request.path_params['name']}.js"
    return await StaticFiles(directory=ROOT).get_response(name, request.scope)
