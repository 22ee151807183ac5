"""The tabs' endpoints over plain HTTP: a form in, and a report with the files' addresses out."""

import asyncio
import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from freqcore.errors import InputError, explained
from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES
from freqlab.server import wishes
from freqlab.server.routes import OnBehalf, fits
from freqlab.server.site import Site
from freqlab.server.store import add_upload, upload_path
from freqlab.server.wishes import Wish

Endpoint = Callable[..., Any]


def routes(site: Site, on_behalf: OnBehalf) -> list[Route]:
    return [
        Route(f"/api/{x.__name__}", partial(_call, validate_call(x), on_behalf), methods=["POST"])
        for x in (tab.endpoint for tab in site.tabs)
        if x
    ]


def is_file(argument: str) -> bool:
    """These are only ever uploads, so that nobody can name a file on the server."""
    return argument == "file" or argument.endswith("_file")


async def _call(endpoint: Endpoint, on_behalf: OnBehalf, request: Request) -> Response:
    if not fits(request, MAX_FILE_BYTES):
        return _refusal(f"State a length of at most {MAX_FILE_BYTES / 1e9:g} GB.", 413)
    try:
        with explained():
            async with request.form(max_files=MAX_FILES) as form:
                arguments = await run_in_threadpool(_arguments, endpoint, form)
    except (InputError, ClientDisconnect) as error:
        return _refusal(str(error))

    def work() -> bytes:
        with on_behalf(request):
            return json.dumps(_answer(endpoint, arguments)).encode()

    wish = Wish(object(), work, f"api {request.client and request.client.host}", "api")
    if not wishes.has_room_for(wish):
        return _refusal("The server is too busy. Try again soon.", 429)
    with wishes.listening(wish) as shared:
        gone: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        await asyncio.wait([gone, shared.result], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        reply = shared.result.result() if shared.result.done() else wishes.DROPPED
    if reply in (wishes.DROPPED, wishes.FAILED):
        return _refusal("The server could not do that.", 500)
    answer = json.loads(reply)
    return JSONResponse(answer, 400 if "error" in answer else 200)


def _arguments(endpoint: Endpoint, form: FormData) -> dict[str, Any]:
    known, arguments = inspect.signature(endpoint).parameters, {}
    for name in form:
        if name not in known:
            raise InputError(f"Unknown field {name!r}. Choose from {', '.join(known)}.")
        files = [
            (x.filename or "", x.file) for x in form.getlist(name) if isinstance(x, UploadFile)
        ]
        if is_file(name) != bool(files):
            raise InputError(f"Send {name} as {'a file' if is_file(name) else 'text'}.")
        arguments[name] = str(upload_path(add_upload(files)) if files else form[name])
    return arguments


def _answer(endpoint: Endpoint, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        token, names, report = endpoint(**arguments)
    except ValidationError as error:
        return {"error": "Check {loc[0]}. {msg}.".format_map(error.errors()[0])}
    except InputError as error:
        return {"error": str(error)}
    return {"files": [f"lab_api/export/{token}/{name}" for name in names], "report": report}


def _refusal(message: str, status: int = 400) -> Response:
    return JSONResponse({"error": message}, status)
