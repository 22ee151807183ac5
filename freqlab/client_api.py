"""The tabs' endpoints as gradio_client calls them."""

import asyncio
import html
import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from gradio.utils import get_upload_folder
from gradio_client.utils import is_http_url_like
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from freqcore import InputError
from freqcore.files.limits import MAX_FILE_BYTES
from freqlab.server import api
from freqlab.server.routes import fits, receive_files
from freqlab.server.store import exports, upload_path, uploads
from freqlab.server.tasks import Dropped, Task

# API calls take turns with the page's work. This only bounds the threads that wait.
_QUEUE: dict[str, Any] = {"concurrency_id": "api", "concurrency_limit": 8}


def upload_route() -> Route:
    """In place of Gradio's own, which limits each file but not their total."""
    return Route("/gradio_api/upload", _receive, methods=["POST"])


async def _receive(request: Request) -> Response:
    if not fits(request, MAX_FILE_BYTES):
        return Response(status_code=413)
    try:
        token = await receive_files(request, max_files=1, max_fields=0)
    except (InputError, ClientDisconnect) as error:
        return PlainTextResponse(str(error), 400)
    await asyncio.to_thread(uploads.move, token, Path(get_upload_folder()))
    return JSONResponse([str(upload_path(token))])


def add_endpoint(page: gr.Blocks, function: Callable[..., Any]) -> None:
    """For gradio_client. The components exist only to describe the arguments."""

    @wraps(function)
    async def endpoint(*arguments: Any) -> Any:
        task = _task_of(page)
        try:
            token, names, report = await asyncio.to_thread(task.run, partial(function, *arguments))
        except Dropped:
            raise gr.Error("The call was abandoned.", print_exception=False) from None
        except InputError as error:  # Gradio shows its text as HTML, and it may quote a file.
            raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None
        finally:
            task.dropped = True  # If the client cancelled, it is still running.
        # From anywhere else Gradio would hash and copy the files, on its event loop.
        folder = await asyncio.to_thread(exports.move, token, Path(files.GRADIO_CACHE))
        return [str(folder / name) for name in names], report

    _, *options = inspect.signature(function).parameters.values()
    inputs = [
        _upload(None, visible=False),
        *(_component(x)(x.default, visible=False) for x in options),
    ]
    files = gr.File(file_count="multiple", visible=False)
    gr.Button(visible=False).click(endpoint, inputs, [files, gr.JSON(visible=False)], **_QUEUE)


def _task_of(page: gr.Blocks) -> Task:
    """For the API call that is under way. Gradio lets a call run on when its client has gone."""
    queue = page._queue
    event = queue.event_ids_to_events.get(LocalContext.event_id.get(None) or "")
    task = Task(f"api {event and event.session_hash}")
    task.is_wanted = lambda: not (task.dropped or queue.stopped or (event and not event.alive))
    return task


def _component(option: inspect.Parameter) -> Any:
    if api.is_file(option.name):
        return _upload
    if option.annotation is bool:
        return gr.Checkbox
    return gr.Textbox if isinstance("", option.annotation) else gr.Number


def _upload(default: None, visible: bool) -> gr.File:
    """Gradio refuses a path on the server, but would download from an address without limit."""
    component = gr.File(default, visible=visible)
    take = component.async_move_resource_to_block_cache

    async def take_uploaded(path: Any) -> str | None:
        if is_http_url_like(path):
            raise gr.Error("Send the file itself, not its address.", print_exception=False)
        return await take(path)

    component.async_move_resource_to_block_cache = take_uploaded  # type: ignore[method-assign,assignment]
    return component
