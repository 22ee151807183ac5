"""The page through outages, restarts and long waits."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect
from server import running

from freqcore.bundled import bundled

APP = Path(__file__).parents[2] / "app.py"

# Works for as long as the file "hold" is there, and says so in the file "working".
SLOW = """
import os, time
import numpy as np
from freqcore.pacing import paced

def held(kspace, mask):
    open("working", "w").close()
    try:
        for _ in paced(range(10**6), "Round"):
            if not os.path.exists("hold"):
                return np.ones(kspace.shape, "f4")
            time.sleep(0.02)
    finally:
        os.remove("working")
"""


def banner(visitor):
    return visitor.page.locator(".outage")


def forgive_lost_requests(visitor):
    visitor.errors[:] = [x for x in visitor.errors if "Failed to load resource" not in str(x)]


def until(visitor, condition):
    for _ in range(1200):
        if condition():
            return
        visitor.page.wait_for_timeout(50)
    pytest.fail("It never happened.")


def with_an_upload(visitor, folder, slices):
    np.save(folder / "mine.npy", slices)
    visitor.upload("acquisition", folder / "mine.npy")
    visitor.set("slice", 2)
    visitor.open("mri-export")
    visitor.set("mri_format", "npy")
    visitor.page.evaluate("scrollTo(0, 0)")
    return visitor


def test_a_cut_network_loses_no_setting_upload_or_export(visit, tmp_path, slices):
    visitor = with_an_upload(visit(), tmp_path, slices)
    page = visitor.page
    page.evaluate("window.neverReloaded = true")
    page.context.set_offline(True)
    visitor.control("acceleration").fill("2")
    expect(banner(visitor)).to_contain_text("You are offline")
    expect(visitor.panel("mri", "hifi-mamba")).to_have_css("opacity", "0.5")
    page.locator("[data-fold=mri-export] [data-export]").click()
    expect(page.locator("[data-fold=mri-export]")).to_contain_text("Waiting for the connection")
    page.context.set_offline(False)
    expect(banner(visitor)).to_contain_text("Connected again")
    expect(visitor.panel("mri", "kspace")).to_contain_text("2.00×")
    assert np.load(visitor.download(page.locator(".files a").first)).shape == slices.shape
    assert page.evaluate("window.neverReloaded")

    page.context.set_offline(True)
    np.save(tmp_path / "other.npy", slices[0, :32])
    page.locator("[data-upload=acquisition]").set_input_files(tmp_path / "other.npy")
    expect(banner(visitor)).to_contain_text("You are offline")
    page.context.set_offline(False)
    page.evaluate("scrollTo(0, 0)")
    expect(visitor.panel("mri", "reference")).to_contain_text("32 × 48")
    forgive_lost_requests(visitor)


@pytest.mark.parametrize("index", ["0", "2"])
def test_a_reload_keeps_the_very_last_setting(visit, tmp_path, slices, index):
    np.save(tmp_path / "mine.npy", slices)
    visitor = visit()
    visitor.upload("acquisition", tmp_path / "mine.npy")
    expect(visitor.control("slice")).to_have_value("1")
    with visitor.page.expect_event("load"):
        visitor.page.evaluate(
            """(slice) => {
                for (const [name, value] of Object.entries({ slice, acceleration: 2 })) {
                    const control = document.querySelector(`[name=${name}]`);
                    control.value = value;
                    control.dispatchEvent(new Event("input"));
                }
                setTimeout(() => location.reload());
            }""",
            index,
        )
    expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
    visitor.settle()
    assert visitor.control("slice").input_value() == index
    assert visitor.control("acceleration").input_value() == "2"


def test_a_long_drag_stays_within_a_browsers_ration_of_history(visit):
    page = visit().page
    writes = page.evaluate(
        """async () => {
            let writes = 0;
            const [write, control] = [history.replaceState, document.querySelector("[name=seed]")];
            history.replaceState = (...given) => (writes++, write.apply(history, given));
            for (let seed = 1; seed <= 300; seed++) {
                control.value = seed;
                control.dispatchEvent(new Event("input"));
                await new Promise((done) => setTimeout(done));
            }
            return writes;
        }"""
    )
    assert 0 < writes < 100
    expect(page).to_have_url(re.compile("seed=300"))


def test_a_drag_does_not_flood_a_server_that_is_already_slow(visit):
    visitor, held = visit(), []
    visitor.page.route("**/mri/network", lambda route: held.append(route))
    visitor.control("seed").evaluate("(x) => ((x.value = 1), x.dispatchEvent(new Event('input')))")
    expect(
        visitor.page.locator("figure[data-slow][data-source='mri/network']").first
    ).to_be_attached()
    seconds = visitor.control("seed").evaluate(
        """async (control) => {
            const started = performance.now();
            for (let seed = 2; seed <= 100; seed++) {
                control.value = seed;
                control.dispatchEvent(new Event("input"));
                await new Promise((done) => setTimeout(done, 5));
            }
            return (performance.now() - started) / 1000;
        }"""
    )
    until(visitor, lambda: held[-1].request.post_data_json["seed"] in (100, "100"))
    assert len(held) <= 4 + seconds / 0.3


def test_a_hung_request_and_a_proxys_error_are_tried_again(visit):
    visitor, held = visit(), []
    visitor.page.clock.install()
    visitor.page.route("**/mri/network", lambda route: held.append(route))
    visitor.page.route("**/array/*", lambda route: route.fulfill(status=502), times=2)
    before = visitor.caption("mri", "hifi-mamba")
    visitor.control("acceleration").fill("7")
    until(visitor, lambda: held)
    expect(visitor.panel("mri", "kspace")).to_contain_text(re.compile(r"^.*[67]\.\d\d×"))
    visitor.page.clock.fast_forward(11_000)
    expect(banner(visitor)).to_contain_text("stopped answering")
    until(visitor, lambda: len(held) == 2)
    held[1].continue_()
    visitor.settle()
    assert re.match(r"\d+\.\d dB", after := visitor.caption("mri", "hifi-mamba"))
    assert after != before
    forgive_lost_requests(visitor)


def test_a_server_stopped_while_it_warms_up_goes_quietly(tmp_path):
    with running([sys.executable, APP], tmp_path) as server:
        assert httpx.get(server.url, timeout=60).is_success
    assert "Exception" not in (tmp_path / "server.log").read_text()


def test_a_killed_server_is_cleaned_up_after_and_the_page_carries_on(visit, tmp_path, slices):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        command = [sys.executable, APP, "--port", str(spare.getsockname()[1])]
    with running(command, tmp_path, killed=True) as first:
        visitor = with_an_upload(visit(url=first.url), tmp_path, slices)
        visitor.page.reload()
        expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
        visitor.open("mri-export")
        visitor.set("mri_format", "npy")
        files = visitor.export("mri-export")
        visitor.page.evaluate("scrollTo(0, 0)")
        psutil.Process(first.pid).kill()
    (left,) = tmp_path.glob("freqlab-server-*")
    assert list(left.rglob("mine.npy"))
    visitor.control("acceleration").fill("2")
    expect(banner(visitor)).to_contain_text("cannot be reached")
    with running(command, tmp_path):
        expect(visitor.panel("mri", "kspace")).to_contain_text("2.00×")
        expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
        expect(visitor.control("slice")).to_have_value("2")
        until(visitor, lambda: not left.exists())
        files.first.click()
        expect(visitor.page.locator("[data-fold=mri-export]")).to_contain_text("made again")
        assert np.load(visitor.download(files.first)).shape == slices.shape
        visitor.page.goto("about:blank")
    forgive_lost_requests(visitor)


def test_long_work_shows_progress_and_stops_when_it_is_not_wanted(visit, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    hold, working = tmp_path / "hold", tmp_path / "working"
    with running([sys.executable, APP, "--compare", "held=slow:held"], tmp_path) as server:
        visitor = visit("rival=held&folds=mri-side", url=server.url)
        other = visit("rival=compressed-sensing&folds=mri-side", url=server.url)
        page, waiting = visitor.page, visitor.page.locator(".waiting:visible")
        hold.touch()
        visitor.control("acceleration").fill("5")
        expect(waiting).to_contain_text(re.compile(r"Working: round \d+ of"))
        other.set("acceleration", 9)
        assert "dB" in other.caption("mri", "hifi-mamba")
        waiting.get_by_text("Cancel").click()
        until(visitor, lambda: not working.exists())
        page.get_by_text("Try again").click()
        until(visitor, working.exists)
        visitor.set("rival", "compressed-sensing")
        until(visitor, lambda: not working.exists())

        fold = visitor.open("mri-export")
        visitor.set("mri_method", "held")
        for stop in (
            fold.get_by_text("Cancel", exact=True).click,
            lambda: page.goto("about:blank"),
        ):
            fold.locator("[data-export]").click()
            until(visitor, working.exists)
            stop()
            until(visitor, lambda: not working.exists())
        other.page.goto("about:blank")

        client = Client(server.url, verbose=False, analytics_enabled=False)
        job = client.submit(
            handle_file(bundled("assets") / "mri/head.png"), method="held", api_name="/mri"
        )
        until(visitor, working.exists)
        job.cancel()
        until(visitor, lambda: not working.exists())
        client.close()


def test_a_failed_export_gives_its_button_back(visit):
    visitor = visit()
    visitor.page.route("**/job/**", lambda route: route.fulfill(status=500), times=1)
    fold = visitor.open("mri-export")
    fold.locator("[data-export]").click()
    expect(fold.get_by_role("alert")).to_contain_text("error 500")
    expect(visitor.export("mri-export").first).to_be_visible()
    forgive_lost_requests(visitor)


def test_a_spaces_header_does_not_cover_copy_link(visit):
    page = visit(permissions=["clipboard-write"]).page
    style = "position: fixed; top: .75rem; right: .75rem; width: 400px; height: 40px; z-index: 20"
    header = f'<div id="huggingface-space-header" style="{style}"></div>'
    page.evaluate("(header) => document.body.insertAdjacentHTML('beforeend', header)", header)
    page.get_by_text("Copy link").click()
    expect(page.locator("#copy-link")).to_have_text("Copied")


def test_kernels_compile_with_nowhere_to_cache_them(tmp_path):
    """A file stands where each folder would be made, which stops even the superuser."""
    (tmp_path / "kernel.py").write_text(
        "from freqcore.compiled import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
    )
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    script = "from kernel import double; assert double(2) == 4 and not double.stats.cache_path"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | home, check=True)
