"""The running app as scripts and strangers meet it."""

import io
import json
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

ROOT = Path(__file__).parents[2]


def decode(response):
    """The page's encoding, read independently of the code that writes it."""
    data = response.raise_for_status().content
    start = 4 + int.from_bytes(data[:4], "little")

    def array(x):
        if "shape" not in x:
            return x
        return x["low"] + x["step"] * np.frombuffer(
            data, "<u2", np.prod(x["shape"]), start + 2 * x["offset"]
        ).reshape(x["shape"])

    return json.loads(data[4:start], object_hook=array)


def send(client, name, content):
    if isinstance(content, np.ndarray):
        np.save(file := io.BytesIO(), content)
        content = file.getvalue()
    return decode(client.post("/lab_api/upload", files={"files": (name, content)}))["data"]["token"]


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


def test_defaults_are_private(server, slices):
    process = psutil.Process(server.pid)
    assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    with httpx.Client(base_url=server.url, timeout=60) as client:
        assert client.get("/config").json()["analytics_enabled"] is False
        send(client, "mine.npy", slices)
        (stored,) = Path(process.cwd()).glob("freqlab-upload-*/*/mine.npy")
        for path in (stored, Path(process.cwd(), "server.log"), ROOT / "app.py"):
            assert client.get(f"/gradio_api/file={path}").status_code == 403
            assert decode(
                client.post("/lab_api/view/mri/acquisition", json={"acquisition": str(path)})
            )["error"]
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
                    assert decode(client.post("/lab_api/view/mri/network", json=settings | wrong))[
                        "error"
                    ]
                    continue
                name = rng.choice(
                    ["mri/acquisition", "mri/network", "spectral/cubes", "inside/groups"],
                    p=[0.45, 0.25, 0.25, 0.05],
                )
                sheet = decode(client.post(f"/lab_api/view/{name}", json=settings))
                if name == "spectral/cubes":
                    assert (
                        np.abs(
                            255 * m3sr.render(np.moveaxis(sheet["data"]["estimate"], 0, -1)) - rgb
                        ).mean()
                        < 0.5
                    )
                elif name == "mri/network":
                    panels = sheet["viewers"]["mri"]
                    np.testing.assert_allclose(
                        np.abs(panels["hifi-mamba"]["values"] - image),
                        panels["hifi-mamba-error"]["values"],
                        atol=1e-4,
                    )
                else:
                    panels = sheet["viewers"].get("mri") or sheet["viewers"]["groups"]
                    mask = np.fft.ifftshift(
                        hifi.make_mask("equispaced", image.shape, settings["acceleration"])
                    )
                    found = (panels.get("zero-filled") or panels["Zero-filled input"])["values"]
                    np.testing.assert_allclose(
                        found, abs(np.fft.ifft(np.fft.fft(image) * mask)), atol=1e-4
                    )
                sizes.append(psutil.Process(server.pid).memory_info().rss)
        return sizes

    with (
        running([sys.executable, ROOT / "app.py"], tmp_path) as server,
        ThreadPoolExecutor(20) as pool,
    ):
        sizes = list(pool.map(visitor, range(20)))
    halfway, peak = (max(max(each[part]) for each in sizes) for part in (slice(11), slice(None)))
    print(f"resident memory: {halfway / 1e9:.2f} GB halfway, {peak / 1e9:.2f} GB at most")
    assert peak < min(3e9, 1.25 * halfway)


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
        from freqlab.server.workers import ration_threads
        from freqlab.tabs.exports import run_job

        ration_threads()

        for kind, source in ((MriJob, "scan.npy"), (SpectralJob, "photo.npy")):
            job = kind(device="cpu")
            run_job(job, Path(source), Path("parent.npy"))
            with multiprocessing.get_context("fork").Pool(1) as pool:
                pool.apply_async(run_job, (job, Path(source), Path("child.npy"))).get(120)
                assert "no such file" in pool.apply(run_job, (job, Path("none.npy"), Path("x.npy")))
            np.testing.assert_allclose(np.load("child.npy"), np.load("parent.npy"), atol=1e-3)
    """
    subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True, timeout=400
    )


def test_on_zerogpu_only_large_exports_ask_for_the_gpu(tmp_path, head):
    np.save(tmp_path / "small.npy", head)
    np.save(tmp_path / "large.npy", np.stack([head] * 5))
    script = """
        import os, sys, types
        asked = []
        def GPU(duration):
            return lambda work: lambda *given: asked.append(given[1].name) or work(*given)
        sys.modules["spaces"] = types.SimpleNamespace(GPU=GPU)
        os.environ |= {"SPACES_ZERO_GPU": "true", "GRADIO_TEMP_DIR": os.getcwd()}
        from freqlab.tabs import served
        from freqlab.tabs.mri import export

        for name in ("small.npy", "large.npy"):
            export.mri(name, method="zero-filled")
        assert asked == ["large.npy"], asked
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
