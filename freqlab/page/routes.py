"""The page's own endpoints. They carry raw arrays, which Gradio's events would turn into JSON."""

from pathlib import Path

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from freqcore import InputError
from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES
from freqlab.page import inside, learn, mri, spectral  # noqa: F401  (Importing a tab registers its views.)
from freqlab.page.sheet import VIEWS, Sheet
from freqlab.page.uploads import uploads
from freqlab.page.workers import with_threads

STATIC = Path(__file__).with_name("static")

_SETTINGS_BYTES = 2**17


def routes() -> list[BaseRoute]:
    return [
        Route("/lab/view/{name:path}", _view, methods=["POST"]),
        Route("/lab/upload", _upload, methods=["POST"]),
        Mount("/lab/static", StaticFiles(directory=STATIC)),
    ]


def compute(name: str, settings: bytes | str) -> Sheet:
    """Run a view on JSON settings. Whatever the visitor can put right comes back as its error."""
    function, kind = VIEWS[name]
    try:
        return function(kind.model_validate_json(settings))
    except ValidationError as error:
        return Sheet(error=explain(error))
    except InputError as error:
        return Sheet(error=str(error))


def explain(error: ValidationError) -> str:
    first = error.errors()[0]
    problem = "It is not in the expected form" if "pattern" in first["type"] else first["msg"]
    return f"Check the setting “{' '.join(map(str, first['loc'])).replace('_', ' ')}”. {problem}."


def _fits(request: Request, limit: int) -> bool:
    """The server holds a body to its stated length, so a body that states none is refused."""
    length = request.headers.get("content-length", "")
    return (
        length.isdecimal() and int(length) <= limit and "transfer-encoding" not in request.headers
    )


def _reply(content: bytes) -> Response:
    return Response(
        content, media_type="application/octet-stream", headers={"Cache-Control": "no-store"}
    )


async def _view(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in VIEWS or not _fits(request, _SETTINGS_BYTES):
        return Response(status_code=400)
    settings = await request.body()
    return _reply(
        await run_in_threadpool(with_threads, 1, lambda: compute(name, settings).encode())
    )


async def _upload(request: Request) -> Response:
    if not _fits(request, MAX_FILE_BYTES):
        return _reply(
            Sheet(error=f"An upload may be {MAX_FILE_BYTES // 10**9} GB at most.").encode()
        )
    async with request.form(max_files=MAX_FILES) as form:
        files = [
            (x.filename or "", x.file) for x in form.getlist("files") if isinstance(x, UploadFile)
        ]
        if not files:
            return _reply(Sheet(error="No file was sent.").encode())
        return _reply(Sheet(data={"token": await run_in_threadpool(uploads.add, files)}).encode())
