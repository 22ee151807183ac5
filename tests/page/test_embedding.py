"""The page under other people's roofs: a proxy, a FastAPI app, and Gradio's own launchers."""

import os
import re
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect
from server import running

ROOT = Path(__file__).parents[2]

HOST = """
import freqlab, sys, uvicorn
from fastapi import FastAPI

app = FastAPI()
app.get("/course")(lambda: "the course")
freqlab.mount(app, "/course/mri")
uvicorn.run(app, port=0, root_path=sys.argv[1])
"""


@contextmanager
def nginx(folder, *upstreams):
    """Serves the manual's own configuration, for one upstream or for several."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs nginx")
    manual = (ROOT / "docs/hosting.md").read_text(encoding="utf-8")
    location, replicas = re.findall("```nginx(.*?)```", manual, re.S)
    if len(upstreams) > 1:
        location = location.replace("127.0.0.1:7860", "freqlab")
        location = location.replace("{", "{ add_header Set-Cookie $new_cookie;")
        for port, upstream in enumerate(upstreams, 7861):
            replicas = replicas.replace(f"127.0.0.1:{port};", f"{upstream.partition('//')[2]} ;")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            {replicas}
            server {{
                listen 127.0.0.1:{port};
                {location.replace("http://127.0.0.1:7860", upstreams[0])}
            }}
        }}"""
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/lab"
        finally:
            process.terminate()


def look_and_leave(visitor):
    assert "dB" in visitor.caption("mri", "hifi-mamba")
    visitor.page.goto("about:blank")  # Before the server stops.


def use_the_page(visit, url, folder, slices):
    """Views, a link, an upload, an export and the API: everything that has an address."""
    visitor = visit("acceleration=2", url=url)
    assert visitor.caption("mri", "kspace").startswith("2.0")
    np.save(folder / "mine.npy", slices)
    visitor.upload("acquisition", folder / "mine.npy")
    expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
    visitor.open("mri-export")
    visitor.set("mri_format", "npy")
    assert np.load(visitor.download(visitor.export("mri-export").first)).shape == slices.shape
    look_and_leave(visitor)

    client = Client(url, download_files=folder, verbose=False, analytics_enabled=False)
    files, _ = client.predict(handle_file(folder / "mine.npy"), api_name="/mri")
    client.close()
    assert np.load(files[0]).shape == slices.shape


def test_behind_nginx_under_a_sub_path(visit, tmp_path, slices):
    with (
        running([sys.executable, ROOT / "app.py"], tmp_path, GRADIO_ROOT_PATH="/lab") as server,
        nginx(tmp_path, server.url) as url,
    ):
        use_the_page(visit, url, tmp_path, slices)


def test_two_replicas_share_the_visitors_and_one_takes_over_from_the_other(visit, tmp_path, slices):
    def replica(name, **options):
        (tmp_path / name).mkdir()
        command = [sys.executable, ROOT / "app.py"]
        return running(command, tmp_path / name, GRADIO_ROOT_PATH="/lab", **options)

    def holders(name):
        return [path.relative_to(tmp_path).parts[0] for path in tmp_path.glob(f"*/**/{name}")]

    np.save(tmp_path / "mine.npy", slices)
    with (
        replica("a", killed=True) as first,
        replica("b") as second,
        nginx(tmp_path, first.url, second.url) as url,
    ):
        cookies = {}
        for name in map(str, range(40)):
            cookie = {"Cookie": f"freqlab={name}"}
            httpx.post(f"{url}/lab_api/upload", files={"files": (name, b"x")}, headers=cookie)
            cookies[holders(name)[0]] = name
        assert set(cookies) == {"a", "b"}
        visitor = visit(url=url)
        (cookie,) = visitor.page.context.cookies()
        visitor.page.context.add_cookies([cookie | {"value": cookies["a"]}])
        visitor.upload("acquisition", tmp_path / "mine.npy")
        assert holders("mine.npy") == ["a"]
        psutil.Process(first.pid).kill()
        visitor.set("acceleration", 2)
        expect(visitor.panel("mri", "kspace")).to_contain_text("2.00×")
        expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
        assert "b" in holders("mine.npy")
        look_and_leave(visitor)
        visitor.errors[:] = [x for x in visitor.errors if "Failed to load" not in str(x)]


@pytest.mark.parametrize("proxied", [False, True])
def test_mounted_in_a_fastapi_app(visit, tmp_path, slices, proxied):
    with (
        running([sys.executable, "-c", HOST, "/lab" * proxied], tmp_path) as host,
        nginx(tmp_path, host.url) if proxied else nullcontext(host.url) as url,
    ):
        assert httpx.get(f"{url}/course").json() == "the course"
        use_the_page(visit, f"{url}/course/mri", tmp_path, slices)
        shared = [path for path in (tmp_path / "gradio").rglob("*") if path.is_file()]
        assert shared
        assert [path for path in shared if path.stat().st_mode & 0o077] == []


def test_the_demo_launches_by_itself(visit, tmp_path):
    launch = f"import runpy; runpy.run_path({str(ROOT / 'app.py')!r})['demo'].launch()"
    with running([sys.executable, "-c", launch], tmp_path) as server:
        look_and_leave(visit(url=server.url))


def test_gradio_app_py_serves_the_page(visit, tmp_path):
    shutil.copy(ROOT / "app.py", tmp_path)
    with running([Path(sys.executable).with_name("gradio"), "app.py"], tmp_path) as server:
        look_and_leave(visit(url=server.url))


def test_importing_mounting_and_serving_leave_the_host_alone(tmp_path):
    script = """
        import os, signal, tempfile
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        import gradio, numpy, torch
        from fastapi import FastAPI
        from fastapi.testclient import TestClient

        def state():
            return {
                "environment": dict(os.environ),
                "signals": [signal.getsignal(number) for number in signal.valid_signals()],
                "temporary folder": (tempfile.gettempdir(), list(Path().glob("freqlab*"))),
                "threads": ThreadPoolExecutor().submit(torch.get_num_threads).result(),
                "printing": numpy.get_printoptions(),
            }

        torch.set_num_threads(2)
        before = state()
        import freqlab
        with TestClient(freqlab.mount(FastAPI(), "/here")) as client:
            for view in ("mri/network", "spectral/relight", "mri/acquisition"):
                reply = client.post(f"/here/lab_api/view/{view}", json={})
                assert b'"error":null' in reply.content
            after = state()
        for name in before:
            assert after[name] == before[name], name
    """
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    environment.pop("HF_HUB_DISABLE_TELEMETRY", None)
    command = [sys.executable, "-c", textwrap.dedent(script)]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize(
    ("code", "unloaded"),
    [
        ("from freqlab import mount, cli", ["torch", "fastapi", "gradio"]),
        ("import_all('freqlab.lessons')", ["gradio", "freqlab.server", "freqlab.tabs"]),
        ("import_all('freqlab.server')", ["gradio", "hifi", "m3sr", "freqlab.tabs"]),
    ],
)
def test_each_layer_loads_only_what_it_needs(code, unloaded):
    script = f"""
        import importlib, pkgutil, sys
        def import_all(name):
            for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
                importlib.import_module(f"{{name}}.{{module.name}}")
        {code}
        assert not sys.modules.keys() & {unloaded}
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)
