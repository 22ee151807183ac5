"""The running app as scripts and strangers meet it."""

import io
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import yaml
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from packaging.requirements import Requirement
from PIL import Image
from server import running

import hifi
import m3sr
from benchmarks.classroom.reading import last_line, sheet_from

ROOT = Path(__file__).parents[2]


def asked(client, view, **settings):
    header = last_line(client.post(f"/lab_api/view/{view}", json=settings).content)
    return sheet_from(header, lambda name: client.get(f"/lab_api/array/{name}").content)


def send(client, name, content):
    if isinstance(content, np.ndarray):
        np.save(file := io.BytesIO(), content)
        content = file.getvalue()
    return client.post("/lab_api/upload", files={"files": (name, content)}).json()["token"]


def test_the_api(server, tmp_path, slices, photo):
    client = Client(server.url, download_files=tmp_path, verbose=False, analytics_enabled=False)
    assert set(client.view_api(print_info=False, return_format="dict")["named_endpoints"]) == {
        "/mri",
        "/spectral",
    }
    np.save(tmp_path / "scan.npy", slices[0])
    files, report = client.predict(
        handle_file(tmp_path / "scan.npy"), acceleration=2, api_name="/mri"
    )
    expected = abs(
        hifi.reconstruct(hifi.to_kspace(slices[0]), hifi.make_mask("equispaced", (40, 48), 2))
    )
    np.testing.assert_allclose(np.load(files[0]), expected, atol=0.1)
    assert [Path(file).name for file in files] == [
        "reconstruction.npy",
        "reconstruction.npy.json",
        "mask.png",
        "scores.csv",
    ]
    assert report["scores"][0]["psnr"] == pytest.approx(
        hifi.psnr(expected, slices[0], slices[0].max()), abs=0.01
    )

    Image.fromarray(photo).save(tmp_path / "photo.png")
    files, _ = client.predict(handle_file(tmp_path / "photo.png"), api_name="/spectral")
    np.testing.assert_allclose(np.load(files[0]), m3sr.reconstruct(photo), atol=1e-4)
    np.savez(tmp_path / "two.npz", **{"<b>": slices, "c": slices})
    with pytest.raises(AppError, match="several arrays: &lt;b&gt;"):
        client.predict(handle_file(tmp_path / "two.npz"), api_name="/mri")


def test_the_api_gives_complex_and_phase_results_of_simulated_coils(server, tmp_path, slices):
    client = Client(server.url, download_files=tmp_path, verbose=False, analytics_enabled=False)
    np.save(tmp_path / "head.npy", slices[0])

    def ask(**options):
        file = handle_file(tmp_path / "head.npy")
        files, report = client.predict(file, "clinical", 2, coils=4, api_name="/mri", **options)
        assert report["settings"]["simulated_coils"] == 4
        return np.load(files[0])

    whole = ask(method="cg-sense", part="complex")
    assert np.ptp(np.angle(whole)) > 0.1
    np.testing.assert_allclose(ask(method="cg-sense"), np.abs(whole), atol=0.01)
    np.testing.assert_allclose(ask(method="cg-sense", part="phase"), np.angle(whole), atol=1e-3)
    with pytest.raises(AppError, match="must be one of magnitude, complex, phase"):
        ask(part="real")


def test_the_api_takes_what_a_file_leaves_unsaid(server, tmp_path, slices, cube):
    client = Client(server.url, download_files=tmp_path, verbose=False, analytics_enabled=False)
    uncentred = np.fft.ifftshift(hifi.to_kspace(slices), (1, 2))
    np.savez(tmp_path / "raw.npz", a=uncentred.transpose(2, 0, 1), b=slices)
    options = {"variable": "a", "domain": "kspace", "axes": "column,slice,row", "shift": "kspace"}
    file = handle_file(tmp_path / "raw.npz")
    files, _ = client.predict(
        file, acceleration=1, method="zero-filled", api_name="/mri", **options
    )
    np.testing.assert_allclose(np.load(files[0]), slices, atol=0.1)

    np.savez(tmp_path / "cube.npz", a=100 * cube[:31, :40].transpose(2, 1, 0), b=slices)
    options = {"variable": "a", "axes": "band,column,row", "white": 100, "wavelengths": "400, 700"}
    file = handle_file(tmp_path / "cube.npz")
    files, _ = client.predict(file, api_name="/spectral", **options)
    expected = m3sr.reconstruct(m3sr.render(cube[:31, :40]))
    np.testing.assert_allclose(np.load(files[0]), expected, atol=0.02)
    with pytest.raises(AppError, match="Wavelengths in nm"):
        client.predict(file, api_name="/spectral", wavelengths="blue")


def test_the_api_over_plain_http(server, slices):
    np.save(file := io.BytesIO(), slices[0])
    files = {"file": ("scan.npy", file.getvalue())}
    with httpx.Client(base_url=server.url, timeout=60) as client:
        answer = client.post("/api/mri", files=files, data={"acceleration": 2}).json()
        mask = hifi.make_mask("equispaced", (40, 48), 2)
        expected = abs(hifi.reconstruct(hifi.to_kspace(slices[0]), mask))
        result = np.load(io.BytesIO(client.get(answer["files"][0]).content))
        np.testing.assert_allclose(result, expected, atol=0.1)
        assert answer["report"]["settings"]["acceleration"] == 2

        for path, sent, data, cause in (
            ("mri", None, {"file": str(ROOT / "assets/mri/head.png")}, "Send file as a file"),
            ("spectral", files, {"camera_file": str(ROOT / "app.py")}, "as a file"),
            ("mri", None, {"mask": "random"}, "Check file"),
            ("mri", files, {"acceleration": "much"}, "Check acceleration"),
            ("mri", files, {"speed": "2"}, "Unknown field"),
            ("mri", files, {"method": "magic"}, "Unknown method"),
        ):
            reply = client.post(f"/api/{path}", files=sent, data=data)
            assert reply.status_code == 400
            assert cause in reply.json()["error"]


def test_the_clients_uploads_share_the_limit_on_disk(tmp_path, slices):
    script = (
        "from freqlab.server import store; store.DISK_BYTES = 10**6; "
        "from freqlab.cli import main; main([])"
    )
    with running([sys.executable, "-c", script], tmp_path) as server:
        client = Client(server.url, download_files=False, verbose=False, analytics_enabled=False)
        for number in range(5):
            np.savez(path := tmp_path / "mine.npz", a=slices[0], b=np.full(50_000, float(number)))
            _, report = client.predict(handle_file(path), variable="a", api_name="/mri")
            assert report["scores"]
        assert len(list(tmp_path.glob("freqlab-server-*/**/mine.npz"))) == 2
        with pytest.raises(AppError, match="not its address"):
            client.predict(handle_file(f"{server.url}/lab_api/preview.png"), api_name="/mri")


def test_a_login_covers_every_route(tmp_path, slices):
    script = "from freqlab.page import Page; Page().launch(auth=('me', 'secret'))"
    np.save(file := io.BytesIO(), slices[0])
    with (
        running([sys.executable, "-c", script], tmp_path, killed=True) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
    ):

        def statuses():
            sent = ("scan.npy", file.getvalue())
            replies = [
                client.post("/api/mri", files={"file": sent}),
                client.post("/lab_api/upload", files={"files": sent}),
                client.post("/gradio_api/upload", files={"files": sent}),
                client.post("/lab_api/view/mri/acquisition", json={}),
            ]
            return {reply.status_code for reply in replies}

        assert statuses() == {401}
        client.post("/login", data={"username": "me", "password": "secret"})
        assert statuses() == {200}
        psutil.Process(server.pid).kill()


def test_defaults_are_private(server, slices):
    process = psutil.Process(server.pid)
    assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    with httpx.Client(base_url=server.url, timeout=60) as client:
        assert client.get("/config").json()["analytics_enabled"] is False
        send(client, "mine.npy", slices)
        (stored,) = Path(process.cwd()).glob("freqlab-server-*/upload*/*/mine.npy")
        for path in (stored, Path(process.cwd(), "server.log"), ROOT / "app.py"):
            assert client.get(f"/gradio_api/file={path}").status_code == 403
            assert asked(client, "mri/acquisition", acquisition=str(path))["error"]
        assert stored.parents[1].stat().st_mode & 0o077 == 0
        assert client.get("/lab_api/tabs/mri/tab.js").status_code == 200
        assert client.get("/lab_api/tabs/mri/views.py").status_code == 404
        assert client.post("/lab_api/view/mri/acquisition", content=b" " * 2**18).status_code == 400


def test_twenty_visitors_get_their_own_results_in_bounded_memory(tmp_path, head, photo):
    def visitor(number):
        rng, sizes = np.random.default_rng(number), []
        image, rgb = (
            np.roll(head, 5 * number, 1)[: 236 + number],
            np.roll(photo, number, 0).repeat(3, 0).repeat(3, 1),
        )
        with httpx.Client(base_url=server.url, timeout=600) as client:
            mine = {
                "acquisition": send(client, "same.npy", image),
                "scene": send(client, "same.npy", rgb),
            }
            broken = send(client, "same.npy", rng.bytes(500))
            for step in range(25):
                settings = mine | {"acceleration": int(rng.integers(2, 9))}
                if (25 * number + step) % 10 == 0:
                    wrong = [{"acquisition": broken}, {"acceleration": -1}, {"mask": "zigzag"}][
                        rng.integers(3)
                    ]
                    assert asked(client, "mri/network", **settings | wrong)["error"]
                    continue
                name = rng.choice(
                    ["mri/acquisition", "mri/network", "spectral/cubes", "inside/groups"],
                    p=[0.45, 0.25, 0.25, 0.05],
                )
                sheet = asked(client, name, **settings)
                if name == "spectral/cubes":
                    assert np.abs(255 * m3sr.render(sheet["data"]["estimate"]) - rgb).mean() < 0.5
                elif name == "mri/network":
                    panels = sheet["viewers"]["mri"]
                    np.testing.assert_allclose(
                        np.abs(panels["hifi-mamba"]["values"] - image),
                        panels["hifi-mamba-error"]["values"],
                        atol=1e-3,
                    )
                else:
                    panels = sheet["viewers"].get("mri") or sheet["viewers"]["groups"]
                    mask = np.fft.ifftshift(
                        hifi.make_mask("equispaced", image.shape, settings["acceleration"])
                    )
                    found = (panels.get("zero-filled") or panels["Zero-filled input"])["values"]
                    np.testing.assert_allclose(
                        found, abs(np.fft.ifft(np.fft.fft(image) * mask)), atol=2e-3
                    )
                sizes.append(psutil.Process(server.pid).memory_info().rss)
        return sizes

    with (
        running([sys.executable, ROOT / "app.py", "--memory", "2"], tmp_path) as server,
        ThreadPoolExecutor(20) as pool,
    ):
        sizes = list(pool.map(visitor, range(20)))
    assert max(map(max, sizes)) < 2e9


@pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU forks")
def test_gpu_jobs_survive_a_fork_and_pickling_after_the_cpu_kernels_have_run(tmp_path, head, photo):
    np.save(tmp_path / "scan.npy", head)
    np.save(tmp_path / "photo.npy", photo.repeat(6, 0).repeat(6, 1))
    script = """
        import multiprocessing
        from pathlib import Path
        import numpy as np, torch

        torch.set_num_threads(2)
        from freqlab.jobs import MriJob, SpectralJob
        from freqlab.server import process
        from freqlab.tabs.zerogpu import in_fork

        process.take_over()

        for kind, source in ((MriJob, "scan.npy"), (SpectralJob, "photo.npy")):
            job = kind(device="cpu")
            job(Path(source), Path("parent.npy"))
            data = job.read(Path(source))
            with multiprocessing.get_context("fork").Pool(1) as pool:
                pool.apply_async(in_fork, (job, data, Path("child.npy"), 5)).get(120)
                assert "must end in" in pool.apply(in_fork, (job, data, Path("x.what"), 5))
            np.testing.assert_allclose(np.load("child.npy"), np.load("parent.npy"), atol=1e-3)
    """
    subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True, timeout=400
    )


def test_on_zerogpu_long_exports_ask_for_their_own_time_and_fall_back_to_the_cpu(tmp_path, slices):
    for name, count in (("short", 1), ("long", 30), ("longer", 60)):
        np.save(tmp_path / name, np.stack([slices[0]] * count))
    script = """
        import os, sys, types
        import gradio, numpy as np

        asked, quota = [], 25
        def GPU(duration):
            def on_gpu(work, *given):
                global quota
                asked.append(duration(*given))
                if (quota := quota - asked[-1]) < 0:
                    raise gradio.Error("You have exceeded your ZeroGPU quota")
                return work(*given)
            return lambda work: lambda *given: on_gpu(work, *given)
        sys.modules["spaces"] = types.SimpleNamespace(GPU=GPU)
        os.environ |= {"SPACES_ZERO_GPU": "true", "GRADIO_TEMP_DIR": os.getcwd()}
        from freqlab.costs import Cost
        from freqlab.server.store import exports
        from freqlab.tabs import served
        from freqlab.tabs.mri import export

        Cost.seconds, axes = 1, "slice,row,column"
        for name in ("short.npy", "long.npy", "longer.npy"):
            token, files, _ = export.mri(name, "equispaced", 1, "zero-filled", axes=axes)
            result = np.load(exports.folder(token) / files[0])
            np.testing.assert_allclose(result, np.load(name).squeeze(), atol=0.1)
        assert (asked, quota) == ([12, 19], -6), asked
        os.environ["FREQLAB_DEVICE"] = "cuda"
        assert served.device().type == "cpu"
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True)


def test_the_readme_describes_a_valid_space():
    space = yaml.safe_load(
        re.match(r"---\n(.*?)\n---\n", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)[1]
    )
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    required = {
        r.name: r.specifier
        for r in (Requirement(line) for line in lines if line and line[0] != "#")
    }
    assert (space["sdk"], space["python_version"]) == ("gradio", "3.12")
    assert (ROOT / space["app_file"]).is_file()
    assert len(space["short_description"]) <= 60
    assert space["sdk_version"] in required["gradio"]
    assert version("gradio") in required["gradio"]
    assert "2.8.0" in required["torch"]
