"""The page's own endpoints. Gradio's events could neither be cached nor outlast a lost network."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from freqcore.errors import InputError, explained
from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES
from freqlab.server import wire, wishes
from freqlab.server.assets import FOR_GOOD
from freqlab.server.cache import size_of
from freqlab.server.home import delete_abandoned_homes, delete_home
from freqlab.server.memory import Kept, memory
from freqlab.server.settings import Settings
from freqlab.server.sheet import Sheet
from freqlab.server.site import ROOT, Site, View, settings_of
from freqlab.server.store import add_upload, exports, uploads
from freqlab.server.tasks import Dropped, Task
from freqlab.server.wishes import Progress, Wish
from freqlab.tables import strict

SWEEP_SECONDS = 60

_SETTINGS_BYTES = 2**17
_EXPORT_LINGER_SECONDS = 180
_UNCACHED = {"Cache-Control": "no-store"}

# Entered round an export, with the request that asked for it.
OnBehalf = Callable[[Request], AbstractContextManager[object]]


class _Finer(BaseModel):
    plane: NonNegativeInt
    error: float = Field(gt=0, allow_inf_nan=False)


_PLACES = TypeAdapter(list[tuple[str, NonNegativeInt]])


def routes(site: Site, on_behalf: OnBehalf) -> list[Route]:
    """Not under a plain /lab, which would be taken for a proxy's sub-path of that name."""
    return [
        Route("/lab_api/view/{name:path}", partial(_view, site), methods=["POST"]),
        Route("/lab_api/array/{name}", _array),
        Route("/lab_api/exact", _exact, methods=["POST"]),
        Route("/lab_api/upload", _upload, methods=["POST"]),
        Route("/lab_api/job/{job}/{name:path}", partial(_job, site, on_behalf), methods=["POST"]),
        Route("/lab_api/cancel/{job}", _cancel, methods=["POST"]),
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
        await run_in_threadpool(delete_abandoned_homes)
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            for sweep in (uploads.sweep, exports.sweep, memory.forget):
                await run_in_threadpool(sweep)

    def warm_up() -> None:
        with suppress(Dropped):
            warming.run(lambda: [tab.warm_up() for tab in site.tabs])

    warming = Task("", first=True)
    threading.Thread(target=warm_up, daemon=False).start()
    keeper = asyncio.create_task(keep_house())
    try:
        yield
    finally:
        keeper.cancel()
        warming.dropped = True
        wishes.drop_all()
        for store in (uploads, exports):
            store.sweep(lifetime=0)
        delete_home()


def fits(request: Request, limit: int) -> bool:
    """The server holds a body to its stated length, so a body that states none is refused."""
    length, chunked = map(request.headers.get, ("content-length", "transfer-encoding"))
    return bool(length and length.isdecimal() and int(length) <= limit and not chunked)


def _reply(**answer: Any) -> Response:
    return JSONResponse(answer, headers=_UNCACHED)


def _visitor(request: Request) -> str:
    """Each page names itself, since a whole class may share one address."""
    return request.headers.get("x-visitor", "")[:64]


def _busy() -> Response:
    return Response(status_code=429, headers=_UNCACHED)


async def _settings(view: View, request: Request) -> Settings | Response:
    """Or else the refusal. Asking keeps the uploads that they name alive."""
    if not fits(request, _SETTINGS_BYTES):
        return Response(status_code=400)
    try:
        settings = settings_of(view).read(await request.body())
    except ClientDisconnect:
        return Response(status_code=400)
    except InputError as error:
        return _reply(error=str(error))
    for token in settings.uploads:
        try:
            uploads.folder(token)
        except InputError as error:
            return _reply(error=str(error), missing=token)
    return settings


def _packet(view: View, settings: Settings, keep: bool) -> bytes:
    try:
        with explained():
            packet = wire.pack(sheet := view(settings), settings.owner)
    except InputError as error:
        return json.dumps({"error": str(error)}).encode()
    if keep and not sheet.error:
        memory.keep((view, settings), Kept(packet, size_of(packet), settings.owner))
    return packet.header


async def _view(site: Site, request: Request) -> Response:
    if (view := site.views.get(request.path_params["name"])) is None:
        return Response(status_code=400)
    if not isinstance(settings := await _settings(view, request), Settings):
        return settings
    if kept := memory.get(key := (view, settings)):
        return Response(kept.value.header, media_type="application/json", headers=_UNCACHED)
    wish = Wish(key, partial(_packet, view, settings, True), _visitor(request), settings.owner)
    return Progress(wish) if wishes.has_room_for(wish) else _busy()


async def _job(site: Site, on_behalf: OnBehalf, request: Request) -> Response:
    """An export. The browser names it, and by that name rejoins it after an outage."""
    if (view := site.exports.get(request.path_params["name"])) is None:
        return Response(status_code=400)
    if not isinstance(settings := await _settings(view, request), Settings):
        return settings

    def work() -> bytes:
        with on_behalf(request):
            return _packet(view, settings, False)

    key = ("job", request.path_params["job"])
    wish = Wish(key, work, _visitor(request), settings.owner, _EXPORT_LINGER_SECONDS)
    return Progress(wish) if wishes.has_room_for(wish) else _busy()


async def _cancel(request: Request) -> Response:
    wishes.drop(("job", request.path_params["job"]))
    return _reply()


async def _array(request: Request) -> Response:
    if (packed := wire.arrays.get(request.path_params["name"])) is None:
        return Response(status_code=410, headers=_UNCACHED)
    message = packed.message
    if request.query_params:
        try:
            asked = _Finer.model_validate(dict(request.query_params))
        except ValidationError:
            return Response(status_code=400)
        if asked.plane >= (*packed.exact.shape, 1)[2]:
            return Response(status_code=400)
        work = partial(wire.finer, packed, asked.plane, asked.error)
        wish = Wish((packed, asked.plane, asked.error), work, _visitor(request), packed.owner)
        if not wishes.has_room_for(wish):
            return _busy()
        with wishes.listening(wish) as shared:
            message = await asyncio.shield(shared.result)
        if message in (wishes.DROPPED, wishes.FAILED):
            return Response(status_code=503, headers=_UNCACHED)
    headers = _UNCACHED if packed.owner else FOR_GOOD
    return Response(message, media_type="application/octet-stream", headers=headers)


async def _exact(request: Request) -> Response:
    """The value at each [array, index]."""
    if not fits(request, _SETTINGS_BYTES):
        return Response(status_code=400)
    try:
        places = _PLACES.validate_json(await request.body())
        values = [float(wire.arrays[name].exact.flat[index]) for name, index in places]
    except KeyError:
        return Response(status_code=410)
    except (ValidationError, IndexError, OverflowError, ClientDisconnect):
        return Response(status_code=400)
    return _reply(values=strict(values))


async def _upload(request: Request) -> Response:
    if not fits(request, MAX_FILE_BYTES):
        return Response(status_code=413)
    try:
        return _reply(token=await receive_files(request, max_files=MAX_FILES))
    except ClientDisconnect:
        return Response(status_code=400)
    except InputError as error:
        return _reply(error=str(error))


async def receive_files(request: Request, **limits: int) -> str:
    """Store the form's `files`, and return their token."""
    with explained():
        async with request.form(**limits) as form:
            sent = [x for x in form.getlist("files") if isinstance(x, UploadFile)]
            files, secret = [(x.filename or "", x.file) for x in sent], form.get("secret", "")
            return await run_in_threadpool(add_upload, files, str(secret))


def _download(request: Request) -> Response:
    with suppress(InputError):
        for path in exports.folder(request.path_params["token"]).iterdir():
            if path.name == request.path_params["name"]:
                response = FileResponse(path, filename=path.name, headers=_UNCACHED)
                response.chunk_size = 2**20  # Each piece costs a trip to a thread.
                return response
    return Response("That export has expired. Export it again.", 404, media_type="text/plain")


async def _script(request: Request) -> Response:
    name = f"{request.path_params['name']}.js"
    response = await StaticFiles(directory=ROOT).get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # Or a browser might keep it over an upgrade.
    return response
