"""--compare, --figure and evaluate's summary."""

import csv
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

import hifi
import m3sr
from freqcore.bundled import shipped
from freqlab.bench import comparisons
from freqlab.bench.summary import size_of
from freqlab.cli import main
from hifi.acquisition import Sampling, acquire
from hifi.files import read_volume

FUNCTIONS = """
import numpy as np

def plain(kspace, mask):
    print("a word from the method")
    assert kspace.ndim == 2
    return np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(kspace), norm="ortho"))

def vandal(kspace, mask):
    kspace[...], mask[...] = 0, False
    raise RuntimeError("no luck")

def quitter(kspace, mask):
    raise SystemExit(3)

def misshapen(kspace, mask):
    return kspace[1:]

def forgetful(kspace, mask):
    pass

def undefined(kspace, mask):
    return kspace * np.nan

def grey(rgb):
    return rgb.mean(-1, keepdims=True).repeat(31, -1)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, slices, cube):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("theirs.py").write_text(FUNCTIONS)
    np.save("scan.npy", slices)
    np.save("scene.npy", cube)
    Path("DATA/test").mkdir(parents=True)
    for number in range(3):
        np.save(f"DATA/test/{number}.npy", (1 + number) * slices[number:])
    yield
    for name in ("theirs", "mine"):
        sys.modules.pop(name, None)


def run(capsys, command, status=0):
    assert main([*shlex.split(command), "--json"]) == status
    return json.loads(capsys.readouterr().out)


def table(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def psnrs(report):
    return [row["psnr"] for row in report["scores"]]


def test_each_kind_of_source_scores_as_the_method_behind_it(capsys):
    (plain,) = run(capsys, "mri scan.npy -o saved --method zero-filled")
    sources = (
        f"--compare f=theirs:plain --compare 'my-files=saved' --compare c={shipped('hifi-mamba')}"
    )
    (report,) = run(capsys, f"mri scan.npy -o x.npy {sources} --scores s.csv")
    function, files, checkpoint = report["compared"]
    assert psnrs(function) == pytest.approx(psnrs(plain), abs=1e-3)
    assert psnrs(files) == pytest.approx(psnrs(plain), abs=1e-3)
    assert psnrs(checkpoint) == psnrs(report) != psnrs(plain)
    assert [(x["method"], x["slice"], bool(x["checkpoint_sha256"])) for x in table("s.csv")] == [
        (name, index, name in ("hifi-mamba", "c"))
        for name in ("hifi-mamba", "f", "my-files", "c")
        for index in "012"
    ]
    assert "f" not in hifi.METHODS


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("vandal", "RuntimeError: no luck"),
        ("quitter", "SystemExit"),
        ("misshapen", "(39, 48)"),
        ("forgetful", "must return"),
        ("undefined", "NaN"),
    ],
)
def test_a_method_that_fails_harms_no_other(capsys, name, cause):
    options = f"--compare bad=theirs:{name} --compare good=theirs:plain"
    (report,) = run(capsys, f"mri scan.npy -o x.npy --method zero-filled {options}", status=1)
    bad, good = report["compared"]
    assert cause in bad["error"]
    assert psnrs(good) == pytest.approx(psnrs(report), abs=1e-3)
    rows = run(capsys, f"evaluate mri DATA --methods zero-filled {options}", status=1)
    assert {row["method"] for row in rows} == {"zero-filled", "good"}


@pytest.mark.parametrize("ending", ["png", "nii.gz", "complex", "scaled"])
def test_saved_results_are_read_as_people_save_them(capsys, ending):
    command = "mri scan.npy --slice 1 --method zero-filled -o"
    name = "saved/Scan." + (ending if "n" in ending else "npy")
    run(capsys, f"{command} {name} --part {'complex' if ending == 'complex' else 'magnitude'}")
    if ending == "scaled":
        np.save(name, np.load(name) / 1000)
    (report,) = run(capsys, f"{command} x.npy --compare theirs=saved")
    assert psnrs(report["compared"][0]) == pytest.approx(psnrs(report), abs=0.02)
    assert ("scaled by" in str(report["compared"][0]["notes"])) == (ending in ("png", "scaled"))


def test_saved_results_of_another_sampling_or_size_are_refused(capsys):
    run(capsys, "mri scan.npy -o saved --method zero-filled --acceleration 8")
    command = "mri scan.npy -o x.npy --method zero-filled --compare theirs=saved"
    assert "was made at" in run(capsys, command, 1)[0]["compared"][0]["error"]
    np.save("saved/scan.npy", np.load("saved/scan.npy")[:, 1:])
    assert "39" in run(capsys, f"{command} --acceleration 8", 1)[0]["compared"][0]["error"]
    assert "never replaced" in run(capsys, f"{command} -o saved/scan.npy", 1)[0]["error"]


def test_evaluate_scores_saved_results_as_it_scores_the_method(capsys):
    run(capsys, "mri DATA -o saved --method zero-filled")
    command = "evaluate mri DATA --methods zero-filled --compare theirs=saved"
    rows = run(capsys, f"{command} --accelerations 4")
    ours, theirs = (row["psnr"] for row in rows if not row["phase"])
    assert len(rows) == 3
    assert theirs == pytest.approx(ours, abs=1e-3)
    assert main(command.split()) == 1
    assert "one mask and acceleration" in capsys.readouterr().err


def test_the_summary_agrees_with_scipy(capsys):
    command = "evaluate mri DATA --accelerations 4 --methods zero-filled hifi-mamba"
    rows = run(capsys, f"{command} --scores each.csv --table t.csv --table t.md --table t.tex")
    each = [row for row in table("each.csv") if row["phase"] == "False"]
    plain, ours = ([float(row["psnr"]) for row in each[i::2]] for i in (0, 1))
    assert rows[0]["psnr"] == pytest.approx(np.average(plain, weights=[3, 2, 1]))
    first, second, *_ = table("t.csv")
    found = [first[k] for k in ("psnr", "psnr_sd", "difference_low", "difference_high")]
    interval = scipy.stats.ttest_rel(plain, ours).confidence_interval()
    assert [*map(float, found)] == pytest.approx([np.mean(plain), np.std(plain, ddof=1), *interval])
    assert (first["parameters"], second["parameters"], second["difference"]) == ("", "640908", "")
    assert float(second["seconds"]) > 0
    assert f"{np.mean(plain):.2f} ± {np.std(plain, ddof=1):.2f}" in Path("t.md").read_text("utf-8")
    assert rf"{np.mean(plain):.2f} $\pm$" in Path("t.tex").read_text("utf-8")


def test_names_stay_text_in_every_table(capsys):
    Path("DATA/manifest.csv").write_text("file,anatomy\ntest/0.npy,=1|\\input{x} 5%_\n")
    run(capsys, "evaluate mri DATA --methods zero-filled --table t.csv --table t.md --table t.tex")
    assert table("t.csv")[0]["anatomy"].startswith("'=")
    assert r"=1\|\\input" in Path("t.md").read_text("utf-8")
    assert r"=1\textbar{}\textbackslash{}input\{x\} 5\%\_" in Path("t.tex").read_text("utf-8")


def test_a_caveat_goes_wherever_the_score_does(capsys):
    run(
        capsys,
        "mri scan.npy --slice 0 -o x.npy --compare hifi-mamba-p2 --scores s.csv --figure f.svg",
    )
    assert [bool(row["caveat"]) for row in table("s.csv")] == [False, True]
    tables = "--table t.csv --table t.md --table t.tex --scores e.csv"
    assert (
        main(f"evaluate mri DATA --methods hifi-mamba-p2 --accelerations 4 {tables}".split()) == 0
    )
    assert "no verdict" in capsys.readouterr().err
    for name in ("f.svg", "t.csv", "t.md", "t.tex", "e.csv"):
        assert "verdict" in Path(name).read_text("utf-8")


def test_multiply_adds_are_those_of_a_whole_picture():
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        m3sr.load()(torch.full((1, 3, 256, 256), 0.5))
    counted = size_of(m3sr.METHODS.default)["multiply_adds"]
    assert counted == pytest.approx(counter.get_total_flops() / 2, rel=0.01)


def test_spectra_are_compared_too(capsys, spectral_data):
    (wiener,) = run(capsys, "spectral scene.npy -o saved/marbles.npy --method wiener")
    options = "--compare grey=theirs.py:grey --compare files=saved"
    rows = run(capsys, f"evaluate spectral {spectral_data} --methods wiener {options}")
    means = {row["method"]: row["psnr"] for row in rows if row["scene"] == "mean"}
    assert means["files"] == pytest.approx(means["wiener"], abs=0.01)
    assert means["grey"] < means["wiener"] == pytest.approx(psnrs(wiener)[0], abs=0.01)
    (report,) = run(capsys, f"spectral scene.npy -o x.npy {options} --figure f.svg --band 620", 1)
    assert psnrs(report["compared"][0]) == pytest.approx([means["grey"]], abs=0.01)
    assert all(x in Path("f.svg").read_text("utf-8") for x in ("620 nm", "no results named scene"))


@pytest.mark.parametrize(
    ("command", "function", "calls"),
    [("mri scan.npy", "plain", 3), ("spectral scene.npy --radiance --interval 0.9", "grey", 1)],
)
def test_a_figure_shows_the_very_result_that_was_written(capsys, command, function, calls):
    Path("mine.py").write_text(
        f"from theirs import {function}\ncalls = []\n"
        f"def counted(*given):\n    calls.append(0)\n    return {function}(*given)\n"
    )
    options = "-o x.npy --compare mine=mine.py:counted --method mine --figure f.svg"
    (report,) = run(capsys, f"{command} {options}")
    assert len(sys.modules["mine"].calls) == calls
    assert f"{psnrs(report)[calls // 2]:.2f} dB" in Path("f.svg").read_text("utf-8")


def test_a_figure_names_what_it_shows(capsys):
    Path("scan.npy").rename("$a$ <b>.npy")
    command = (
        "mri '$a$ <b>.npy' -o x.npy --mask random --compare zero-filled --zoom 9,9,10 --figure"
    )
    (report,) = run(capsys, f"{command} f.svg")
    text = Path("f.svg").read_text("utf-8")
    assert "$a$ &lt;b&gt;.npy, slice 1: random mask at" in text
    assert f"{psnrs(report)[1]:.2f} dB" in text
    for name in ("f.pdf", "f.PNG"):
        run(capsys, f"{command} {name}")
    assert Path("f.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open("f.PNG").width > 1500


def test_a_figure_has_no_blank_cell_and_one_scale_of_error():
    acquired = acquire(read_volume("scan.npy"), 0, Sampling())
    entries = [comparisons.Entry(str(x), x * acquired.reference) for x in (0.5, 0.9)]
    figure = comparisons.of_images("scan", acquired, Sampling(), entries).drawn()
    *cells, _ = figure.axes
    assert [len(cell.images) for cell in cells] == [1] * 6
    assert cells[4].images[0].get_clim() == cells[5].images[0].get_clim()
    np.testing.assert_array_equal(cells[3].images[0].get_array(), acquired.mask)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--compare nonsense", "NAME=SOURCE"),
        ("--compare '<b>=theirs:plain'", "cannot name"),
        ("--compare zero-filled=theirs:plain", "already"),
        ("--compare a=nowhere", "no checkpoint, no folder"),
        ("--compare a=theirs:missing", "Cannot load"),
        ("--compare a=theirs:grey", "k-space and a mask"),
        (f"--compare a={shipped('m3sr')}", "m3sr weights"),
        ("--figure f.docx", ".pdf"),
        ("--figure scan.npy.png --zoom 1,2", "X,Y,WIDTH"),
    ],
)
def test_mistakes_are_refused_before_any_work(capsys, option, cause):
    assert main(shlex.split(f"mri scan.npy -o x.npy {option}")) == 1
    assert cause in capsys.readouterr().err
    assert not Path("x.npy").exists()


def test_the_manuals_sigpy_example_runs(capsys):
    manual = (Path(__file__).parents[1] / "docs/bench.md").read_text(encoding="utf-8")
    Path("mine.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    command, evaluation = re.findall(r"^freqlab ((?:mri|evaluate) .*)$", manual, re.M)
    sigpy, plain = run(capsys, f"{command} --coils 4 --acceleration 2")[0]["compared"]
    assert np.mean(psnrs(sigpy)) > np.mean(psnrs(plain))
    run(capsys, f"{evaluation} --accelerations 4")
    assert "sigpy" in Path("out.tex").read_text("utf-8")
