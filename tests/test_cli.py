import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from dicoms import save_series
from PIL import Image

import hifi
import m3sr.metrics
from freqlab.cli import main
from m3sr.files import write_cube


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, slices, photo):
    monkeypatch.chdir(tmp_path)
    np.save("scan.npy", slices)
    Image.fromarray(photo).save("a photo, é.png")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "freqlab", "mri", "--help"]
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "numpy" not in result.stderr
    assert all(
        name in result.stdout.replace("-\n", "-").replace(" ", "")
        for name in (*hifi.MASKS, *hifi.METHODS)
    )


def test_mri_matches_the_library(slices):
    assert (
        main(
            [
                "mri",
                "scan.npy",
                "-o",
                "all.npy",
                "--mask",
                "random",
                "--acceleration",
                "3",
                "--save-mask",
                "m.npy",
            ]
        )
        == 0
    )
    assert main(["mri", "scan.npy", "-o", "one.npy", "--mask", "m.npy", "--slice", "1"]) == 0
    expected = abs(
        hifi.reconstruct(hifi.to_kspace(slices[1]), hifi.make_mask("random", (40, 48), 3))
    )
    assert np.load("all.npy").shape == slices.shape
    np.testing.assert_allclose(np.load("all.npy")[1], expected, atol=0.1)
    np.testing.assert_allclose(np.load("one.npy"), expected, atol=0.1)


def test_spectral_matches_the_library_and_scores_a_true_cube(photo, cube, capsys):
    assert main(["spectral", "a photo, é.png", "-o", "out.npy"]) == 0
    np.testing.assert_allclose(np.load("out.npy"), m3sr.reconstruct(photo), atol=1e-6)
    np.save("cube.npy", cube)
    capsys.readouterr()
    assert main(["spectral", "cube.npy", "-o", "out.mat", "--json"]) == 0
    expected = m3sr.metrics.all_scores(m3sr.reconstruct(m3sr.render(cube)), cube)
    assert json.loads(capsys.readouterr().out)[0]["scores"] == [pytest.approx(expected)]


def test_a_folder_goes_on_past_a_bad_file_and_then_fails(tmp_path, slices, capsys):
    save_series(slices, tmp_path / "in" / "series")
    (tmp_path / "in" / "broken.nii").write_text("no")
    np.save("in/twin.npy", slices[0])
    np.savez("in/twin.npz", slices[1])
    for _ in range(2):  # The second run must not take the first one's results as inputs.
        assert main(["mri", "in", "-o", "in/out", "--json", "--method", "zero-filled"]) == 1
        captured = capsys.readouterr()
        assert ["error" in report for report in json.loads(captured.out)] == [
            True,
            False,
            False,
            False,
        ]
    assert "broken.nii" in captured.err
    assert len(list((tmp_path / "in" / "out").glob("*.npy"))) == 3
    assert np.load("in/out/series.npy").shape == slices.shape


def test_a_file_name_stays_text_in_the_scores(tmp_path, slices):
    np.save("=1+1.npy", slices)
    assert main(["mri", "=1+1.npy", "-o", "out.nii", "--scores", "scores.csv"]) == 0
    rows = list(
        csv.DictReader((tmp_path / "scores.csv").read_text(encoding="utf-8-sig").splitlines())
    )
    assert [row["input"] for row in rows] == ["'=1+1.npy"] * 3
    assert float(rows[0]["psnr"]) > 10
    assert len(rows[0]["checkpoint_sha256"]) == 64


@pytest.mark.parametrize(
    "command",
    [
        "mri scan.npy -o scan.npy",
        "mri scan.npy -o link.npy",
        "mri scan.npy -o .",
        "mri scan.npy -o x.npy --scores scan.npy",
        "mri scan.npy -o x.npy --save-mask ./scan.npy",
        "spectral cube.img -o cube.hdr",
    ],
)
def test_an_input_is_never_replaced(tmp_path, cube, command, capsys):
    (tmp_path / "link.npy").symlink_to("scan.npy")
    write_cube(tmp_path / "cube.hdr", cube, {})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command.split()) == 1
    assert "never replaced" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("mri missing.npy -o x.npy", "no such file"),
        ("mri scan.npy -o x.docx", "ends in one of"),
        ("mri scan.npy -o x.npy --slice 3", "from 0 to 2"),
        ("mri scan.npy -o x.npy --mask zigzag", "none of equispaced"),
        ("mri scan.npy -o x.npy --method magic", "Unknown method"),
        ("mri scan.npy -o x.npy --checkpoint scan.npy", "not a safetensors"),
        ("mri scan.npy -o x.npy --device cuda:99", "no GPU"),
        ("train mri . -o x --set colour=red", "knows no 'colour'"),
        ("evaluate spectral nowhere", "not a folder"),
    ],
)
def test_mistakes_are_explained(command, cause, capsys):
    assert main(command.split()) == 1
    assert cause in capsys.readouterr().err


def test_evaluate_follows_the_protocol(mri_data, slices, capsys):
    (mri_data / "manifest.csv").write_text("file,anatomy\ntest/scan.npz,brain\n")
    assert main(["evaluate", "mri", str(mri_data), "--json", "--methods", "zero-filled"]) == 0
    row = json.loads(capsys.readouterr().out)[0]
    truth = slices / slices.max((1, 2), keepdims=True)
    aliased = abs(
        np.fft.ifft(np.fft.fft(truth) * np.fft.ifftshift(hifi.make_mask("equispaced", (40, 48), 4)))
    )
    assert (row["anatomy"], row["slices"], row["acceleration"], row["phase"]) == (
        "brain",
        3,
        4,
        False,
    )
    assert row["psnr"] == pytest.approx(
        np.mean(-10 * np.log10(((aliased - truth) ** 2).mean((1, 2)))), abs=1e-3
    )
