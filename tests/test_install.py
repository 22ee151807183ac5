"""FreqLab as pip installs it, away from the checkout. Its dependencies are the ones at hand."""

import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from server import running

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def from_wheel(source):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", source / "dist", source], check=True)
    return next((source / "dist").glob("*.whl"))


def from_git(source):
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        subprocess.run([*git, *command], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_the_installed_command_serves_both_networks(tmp_path, package):
    source, installed, elsewhere = (
        tmp_path / name for name in ("source", "installed", "elsewhere")
    )
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(
            ".*", "*venv", "build", "*.egg-info", "__pycache__", "node_modules"
        ),
    )
    subprocess.run([*PIP, "install", *OFFLINE, "--target", installed, package(source)], check=True)
    shutil.rmtree(source)
    elsewhere.mkdir()
    (installed / "freqlab/server/static/icon.svg").write_text("<svg>the installed copy</svg>")

    with (
        running([installed / "bin/freqlab"], elsewhere, PYTHONPATH=str(installed)) as server,
        httpx.Client(base_url=server.url, timeout=300) as client,
    ):
        assert "the installed copy" in client.get("/favicon.ico").text
        assert "export function start" in client.get("/lab_api/tabs/mri/tab.js").text
        for view in (
            "mri/network",
            "spectral/against_truth",
            "mri/side_by_side",
            "spectral/side_by_side",
        ):
            reply = client.post(f"/lab_api/view/{view}", json={"scene": "chart"}).content
            assert b'"error":null' in reply
            assert b"dB" in reply
        assert (
            b"P2 (as published)" in client.post("/lab_api/view/mri/side_by_side", json={}).content
        )
