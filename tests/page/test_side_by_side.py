"""The page with methods of the host's own, and results that visitors upload."""

import csv
import json
import sys
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect
from server import running
from views import ask, uploaded, view

import hifi
import m3sr
from freqcore.bundled import bundled, shipped
from hifi.files import read_volume

FUNCTIONS = """
import hifi

def plain(kspace, mask):
    return hifi.reconstruct(kspace, mask, method="zero-filled")

def broken(kspace, mask):
    kspace[...] = 0
    raise RuntimeError("<b>no luck</b>")

def grey(rgb):
    return rgb.mean(-1, keepdims=True).repeat(31, -1) ** 2.2
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "theirs.py").write_text(FUNCTIONS)
    (folder / "saved").mkdir()
    image = read_volume(bundled("assets") / "mri/head.png").data[0, 0]
    np.save(folder / "saved/head.npy", image + 0.1 * image.max() * np.sign(image))
    sources = {name: f"theirs:{name}" for name in ("plain", "broken", "grey")}
    sources |= {"files": "saved", "small": shipped("one-stream")}
    options = [f"--compare={name}={source}" for name, source in sources.items()]
    with running([sys.executable, "-m", "freqlab", *options], folder) as server:
        yield server


def scores(fold):
    head, *rows = (row.split("\t") for row in fold.locator(".scores tr").all_inner_texts())
    return {row[0]: float(row[head.index("PSNR (dB)")]) for row in rows}


def test_a_hosts_methods_stand_beside_ours_and_fail_alone(visit, host, tmp_path):
    visitor = visit(url=host.url)
    plain, theirs = (visitor.caption("mri", name).split(" · ") for name in ("zero-filled", "plain"))
    assert theirs[:2] == plain[:2]
    fold = visitor.open("mri-side")
    expect(visitor.panel("mri_side", "image3")).to_contain_text("RuntimeError: <b>no luck</b>")
    found = scores(fold)
    assert list(found) == ["HiFi-Mamba (ours)", "plain", "files"]
    assert f"{found['plain']:.1f} dB" == plain[0]
    assert "follows no control" in visitor.caption("mri_side", "image4")
    assert {row["method"] for row in visitor.table(fold)} == {"hifi-mamba", "plain", "files"}

    visitor.set("mri_3", "small")
    visitor.set("mri_figure", "svg")
    figure, table = (visitor.download(link) for link in visitor.export("mri-side").all())
    assert "Head, sagittal: equispaced mask at 4.00×" in figure.read_text("utf-8")
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [round(float(row["psnr"]), 2) for row in rows] == list(scores(fold).values())

    np.save(tmp_path / "head.npy", np.random.default_rng(0).random((256, 256)))
    visitor.upload("acquisition", tmp_path / "head.npy")
    visitor.upload("mri_result", tmp_path / "head.npy")
    visitor.open("mri-side")
    expect(visitor.panel("mri_side", "image4")).to_contain_text("for the examples only")
    assert "exact" in visitor.caption("mri_side", "image5")


def test_a_hosts_spectra_get_curves_and_scores(visit, host):
    visitor = visit("tab=Spectral&scene=chart", url=host.url)
    fold = visitor.open("spectral-side")
    found = scores(fold)
    assert found["grey"] < found["M3SR (ours)"]
    rows = visitor.table(fold.locator("[data-chart=side_spectra]"))
    assert len({row["Reflectance"] for row in rows if row["series"] == "grey"}) == 1
    assert "files" not in visitor.control("spectral_1").inner_text()
    assert visitor.export("spectral-side").count() == 2


@pytest.mark.parametrize("source", ["theirs:plain", "saved", str(shipped("one-stream"))])
def test_visitors_can_name_no_source(host, source):
    for name, setting in (
        ("side_by_side", "mri_1"),
        ("side_by_side", "mri_result"),
        ("rival", "rival"),
    ):
        body = json.dumps({setting: source}).encode()
        with urlopen(f"{host.url}/lab_api/view/mri/{name}", body) as reply:
            assert "Choose from" in json.load(reply)["error"]


def test_an_uploaded_cube_is_scored_or_refused(cube):
    ours = m3sr.reconstruct(m3sr.render(cube))
    none = {f"spectral_{n}": "none" for n in (2, 3, 4)} | {"scene": uploaded(cube)}
    _, first, second = view("spectral/side_by_side", **none, spectral_result=uploaded(ours)).data[
        "table"
    ]
    assert float(second[2]) == pytest.approx(float(first[2]), abs=0.02)
    panels = view("spectral/side_by_side", **none, spectral_result=uploaded(ours[1:])).viewers
    assert "51" in panels["spectral_side"]["image2"].caption
    assert panels["spectral_side"]["image1"].values is not None


def test_without_a_reference_or_a_method_there_are_no_scores(head):
    kspace = hifi.to_kspace(head[::4, ::4]) * hifi.make_mask("equispaced", (64, 64), 2)
    sheet = view("mri/side_by_side", acquisition=uploaded(kspace))
    assert sheet.data["table"] == [[]]
    assert sheet.viewers["mri_side"]["error1"] is None
    assert ask("mri/side_by_side", **{f"mri_{n}": "none" for n in range(1, 5)}).error is None
