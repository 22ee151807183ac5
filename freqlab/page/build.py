"""Puts the tabs together, and serves them."""

import json
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any, get_args

import gradio as gr
import torch
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib import colormaps

from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES
from freqcore.subbands import FAMILIES
from freqlab.page import exports, photos, scans, served
from freqlab.page.cache import LIFETIME_SECONDS, forget_expired
from freqlab.page.examples import SCANS, SCENES
from freqlab.page.routes import STATIC, compute, routes
from freqlab.page.sheet import VIEWS, ColourMap
from freqlab.page.uploads import uploads
from freqlab.page.workers import in_turn, with_threads
from m3sr.physics.colorimetry import encode_srgb
from m3sr.physics.illuminants import ILLUMINANTS

TABS = ("MRI", "Spectral", "Inside", "Learn")

_SCRIPT = "import(`${window.gradio_config.root}/lab/static/lab.js`)"
_SWEEP_SECONDS = 60


def build() -> gr.Blocks:
    handlers = {"MRI": exports.export_mri, "Spectral": exports.export_spectral}
    # One export at a time: a full-size cube can take gigabytes.
    listener: dict[str, Any] = {"concurrency_id": "export", "concurrency_limit": 1}
    expiry = (_SWEEP_SECONDS, LIFETIME_SECONDS)
    with gr.Blocks(
        title="FreqLab", analytics_enabled=False, fill_width=True, delete_cache=expiry
    ) as page:
        start = f"{_SCRIPT}.then((lab) => lab.start())"
        gr.HTML(_markup(), elem_id="header", apply_default_css=False, js_on_load=start)
        with gr.Tabs(elem_id="tabs"):
            for name in TABS:
                with gr.Tab(name):
                    place = f"lab.place('{name}', element, (data) => trigger('submit', data))"
                    tab = gr.HTML(
                        js_on_load=f"{_SCRIPT}.then((lab) => {place})", apply_default_css=False
                    )
                    if name in handlers:
                        files = gr.File(
                            label="Your export",
                            file_count="multiple",
                            visible=False,
                            interactive=False,
                        )
                        done = tab.submit(
                            handlers[name], None, files, api_visibility="private", **listener
                        )
                        done.then(
                            None,
                            js="() => document.dispatchEvent(new Event('exported'))",
                            api_visibility="private",
                        )
        _api(listener)
    return page.queue(max_size=32)


def serve(host: str | None = None, port: int | None = None) -> None:
    """Serve until interrupted: on loopback, unless `host` or $GRADIO_SERVER_NAME says otherwise."""
    threading.Thread(target=_housekeeping, daemon=True).start()
    theme = gr.themes.Base(
        primary_hue="indigo",
        neutral_hue="slate",
        font=["system-ui", "sans-serif"],
        font_mono=["monospace"],
    )
    build().launch(
        server_name=host,
        server_port=port,
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=["api", "gradio"],
        max_file_size=MAX_FILE_BYTES,
        theme=theme,
        head=_head(),
        favicon_path=STATIC / "icon.svg",
        app_kwargs={"routes": routes()},
    )


def _api(listener: dict[str, Any]) -> None:
    """Endpoints for gradio_client. Their components exist only to describe the arguments."""

    def text(default: str) -> gr.Textbox:
        return gr.Textbox(default, visible=False)

    file, outputs = (
        gr.File(visible=False),
        [gr.File(file_count="multiple", visible=False), gr.JSON(visible=False)],
    )
    inputs = [
        file,
        text("equispaced"),
        gr.Number(4, visible=False),
        text("hifi-mamba"),
        text("npy"),
    ]
    gr.Button(visible=False).click(exports.mri, inputs, outputs, api_name="mri", **listener)
    gr.Button(visible=False).click(
        exports.spectral,
        [file, text("m3sr"), text("npy")],
        outputs,
        api_name="spectral",
        **listener,
    )


def _markup() -> str:
    markup = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
    )
    device = served.device()
    markup.globals.update(
        scans={name: label for name, (label, _) in SCANS.items()},
        scenes={name: label for name, (label, _) in SCENES.items()},
        masks=scans.MASK_LABELS,
        mri_methods=scans.METHOD_LABELS,
        spectral_methods=photos.METHOD_LABELS,
        families=FAMILIES,
        lights=ILLUMINANTS,
        hifi_config=in_turn(served.hifi_mamba).config,
        m3sr_config=in_turn(served.m3sr).config,
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper(),
    )
    return markup.get_template("page.html").render(tabs=TABS)


def _head() -> str:
    facts = {
        "views": {name: list(settings.model_fields) for name, (_, settings) in VIEWS.items()},
        "maps": {name: _colours(name) for name in get_args(ColourMap)},
        "limits": {"bytes": MAX_FILE_BYTES, "files": MAX_FILES},
        "tabs": TABS,
    }
    style = (STATIC / "lab.css").read_text(encoding="utf-8")
    return f"<script>window.freqlab = {json.dumps(facts)};</script><style>{style}</style>"


def _colours(name: str) -> list[int]:
    """256 RGBA entries. "light" is a grey that emits light in proportion to the value."""
    levels = torch.linspace(0, 1, 256)
    name, levels = ("gray", encode_srgb(levels)) if name == "light" else (name, levels)
    return colormaps[name](levels.numpy(), bytes=True).ravel().tolist()


def _housekeeping() -> None:
    """Have the first picture ready for the first visitor; then delete what has expired."""
    # The first call loads kernels, which is no part of the time that the page reports.
    for settings in ('{"acceleration": 2}', "{}"):
        with_threads(1, partial(compute, "mri/network", settings))
    while True:
        time.sleep(_SWEEP_SECONDS)
        uploads.sweep()
        forget_expired()
