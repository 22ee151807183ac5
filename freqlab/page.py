"""The tabs as one Gradio app. Only this and client_api.py know Gradio."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import gradio as gr
from fastapi import FastAPI
from gradio.context import LocalContext
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from freqcore.files.limits import MAX_FILE_BYTES
from freqlab import client_api
from freqlab.server import api, manual
from freqlab.server.assets import LightAssets
from freqlab.server.memory import LIFETIME_SECONDS
from freqlab.server.routes import SWEEP_SECONDS, housekeeping, routes
from freqlab.server.sharing import Previews
from freqlab.server.site import STATIC, Site, Tab
from freqlab.tabs import inside, learn, mri, panels, poster, served, spectral

SITE = Site((mri.TAB, spectral.TAB, inside.TAB, learn.TAB))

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
                client_api.add_endpoint(self, endpoint)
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
    own = [*routes(SITE, _on_behalf), *api.routes(SITE, _on_behalf), client_api.upload_route()]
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
            "routes": [manual.route(), *map(_behind_login, own)],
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


def _behind_login(route: Route) -> Route:
    """`launch(auth=...)` guards Gradio's routes alone."""
    serve = route.app

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        allowed = await scope["app"].is_authenticated(Request(scope))
        await (serve if allowed else Response(status_code=401))(scope, receive, send)

    route.app = guarded
    return route
