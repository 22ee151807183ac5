"""The tabs as one Gradio app. Nothing else in FreqLab knows Gradio."""

import asyncio
import html
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI
from gradio.context import LocalContext
from starlette.middleware import Middleware
from starlette.requests import Request

from freqcore import InputError
from freqcore.files.limits import MAX_FILE_BYTES
from freqlab.server import api, manual
from freqlab.server.assets import LightAssets
from freqlab.server.memory import LIFETIME_SECONDS
from freqlab.server.routes import SWEEP_SECONDS, housekeeping, routes
from freqlab.server.sharing import Previews
from freqlab.server.site import STATIC, Site, Tab
from freqlab.server.store import exports
from freqlab.server.tasks import Dropped, Task
from freqlab.tabs import inside, learn, mri, panels, poster, served, spectral

SITE = Site((mri.TAB, spectral.TAB, inside.TAB, learn.TAB))

# API calls take turns with the page's work. This only bounds the threads that wait.
_QUEUE: dict[str, Any] = {"concurrency_id": "api", "concurrency_limit": 8}
_TELEMETRY = "HF_HUB_DISABLE_TELEMETRY"


class Page(gr.Blocks):
    """Blocks that bring their own routes and style, whether they are launched or mounted."""

    def __init__(self) -> None:
        telemetry, expiry = os.environ.get(_TELEMETRY), (SWEEP_SECONDS, LIFETIME_SECONDS)
        super().__init__(
            title="FreqLab", fill_width=True, delete_cache=expiry, analytics_enabled=False
        )
        del os.environ[_TELEMETRY]  # Turning analytics off sets it, but it is the host's to set.
        os.environ.update({} if telemetry is None else {_TELEMETRY: telemetry})
        with self:
            start = _script("lab.start(tabs)", *SITE.scripts)
            markup = SITE.markup(device=served.device_name())
            gr.HTML(markup, elem_id="header", apply_default_css=False, js_on_load=start)
            with gr.Tabs(elem_id="tabs"):
                for tab in SITE.tabs:
                    _add_tab(tab)
            for endpoint in (tab.endpoint for tab in SITE.tabs if tab.endpoint):
                _add_endpoint(self, endpoint)
        self.queue(max_size=32)
        # It would look a thousand times a second, and each look stalls a network's threads.
        self._queue.sleep_when_free = 0.005

    def launch(self, **options: Any) -> Any:  # type: ignore[override]
        """On loopback, unless `server_name` or $GRADIO_SERVER_NAME says otherwise."""
        options.setdefault("share", False)
        return super().launch(**_options() | options)

    def mount(self, app: FastAPI, path: str) -> FastAPI:
        return gr.mount_gradio_app(app, self, path.rstrip("/"), **_options())


def _options() -> dict[str, Any]:
    fonts: dict[str, Any] = {"font": ["system-ui", "sans-serif"], "font_mono": ["monospace"]}
    return {
        "ssr_mode": False,
        "run_history": False,
        "enable_monitoring": False,
        "show_error": False,  # An unforeseen error's text may hold the server's paths.
        "footer_links": ["api", "gradio"],
        "max_file_size": MAX_FILE_BYTES,
        "theme": gr.themes.Base(primary_hue="indigo", neutral_hue="slate", **fonts),
        "head": SITE.head(panels.colour_maps()),
        "favicon_path": str(STATIC / "icon.svg"),
        "app_kwargs": {
            "routes": [manual.route(), *routes(SITE, _on_behalf), *api.routes(SITE, _on_behalf)],
            "lifespan": partial(housekeeping, SITE),
            "middleware": [
                Middleware(LightAssets),
                Middleware(Previews, poster.TITLE, poster.DESCRIPTION, poster.picture),
            ],
        },
    }


def _script(call: str, *scripts: str) -> str:
    """Addresses are relative to the document, which alone knows its path behind a proxy."""
    load = "(path) => import(new URL(`lab_api/${path}`, document.baseURI))"
    modules = ["server/static/lab.js", *scripts]
    return f"Promise.all({modules}.map({load})).then(([lab, ...tabs]) => {call})"


def _add_tab(tab: Tab) -> None:
    with gr.Tab(tab.name):
        gr.HTML(js_on_load=_script(f"lab.place('{tab.name}', element)"), apply_default_css=False)


@contextmanager
def _on_behalf(request: Request) -> Iterator[None]:
    """ZeroGPU looks here for the visitor whose quota an export spends."""
    token = LocalContext.request.set(gr.Request(request))
    try:
        yield
    finally:
        LocalContext.request.reset(token)


def _add_endpoint(page: gr.Blocks, function: Callable[..., Any]) -> None:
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
    inputs = [gr.File(visible=False), *(_component(x)(x.default, visible=False) for x in options)]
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
    if api.is_file(option.name):  # Gradio takes these as uploads, and never as paths.
        return gr.File
    if option.annotation is bool:
        return gr.Checkbox
    return gr.Textbox if isinstance("", option.annotation) else gr.Number
