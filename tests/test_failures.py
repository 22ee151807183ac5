"""Failures that are no fault of the input."""

import csv
import errno
import json
import os
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from freqcore.atomic import atomic_path
from freqcore.files import record
from freqlab import jobs
from freqlab.cli import main

QUICK = ["--method", "zero-filled"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, slices):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in "abc":
        np.save(f"in/{name}.npy", slices[0])


def scored():
    with Path("scores.csv").open(encoding="utf-8-sig") as file:
        return [row["input"] for row in csv.DictReader(file)]


@pytest.mark.parametrize("command", ["mri x.nii -o y.npy", "mri in/a.npy -o y.nii"])
def test_a_missing_library_is_named(monkeypatch, slices, command, capsys):
    nibabel.save(nibabel.Nifti1Image(slices.T, np.eye(4)), "x.nii")
    monkeypatch.setitem(sys.modules, "nibabel", None)
    assert main([*command.split(), *QUICK]) == 1
    assert "pip install nibabel" in capsys.readouterr().err


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
@pytest.mark.parametrize(("owner", "step"), [(np, "load"), (jobs, "acquire")])
def test_low_memory_is_named_for_each_file(monkeypatch, allocate, owner, step, capsys):
    monkeypatch.setattr(owner, step, lambda *_: allocate(2**58))
    assert main(["mri", "in", "-o", "out", *QUICK]) == 1
    assert capsys.readouterr().err.count(".npy: there is not enough memory") == 3


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "output", ["x.npy", "x.nii.gz", "x.png", "cube.npy", "cube.hdr", "cube.tif"]
)
def test_a_full_disk_is_named_and_costs_no_earlier_output(monkeypatch, photo, output, capsys):
    Image.fromarray(photo).save("in/photo.png")
    Path(output).write_text("earlier")
    monkeypatch.setattr("secrets.token_hex", lambda _: "0")
    Path(f".draft-0-{output.replace('.hdr', '.img')}").symlink_to("/dev/full")
    command = ["mri", "in/a.npy", *QUICK]
    if output.startswith("cube"):
        command = ["spectral", "in/photo.png", "--method", "per-pixel"]
    assert main([*command, "-o", output]) == 1
    assert "the disk is full" in capsys.readouterr().err
    assert Path(output).read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == sorted(["in", output])


def test_a_full_temporary_folder_is_not_blamed_on_the_archive(monkeypatch, capsys):
    def fill(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("x.zip").write_bytes(b"PK\x05\x06" + bytes(18))
    monkeypatch.setattr("freqcore.files.folders._unpack", fill)
    assert main(["mri", "x.zip", "-o", "x.npy"]) == 1
    assert "x.zip: the disk is full" in capsys.readouterr().err


def test_an_interrupted_batch_keeps_its_scores_and_leaves_no_drafts(monkeypatch, capsys):
    def write(file, array, write=record.write_values):
        write(file, array)
        if file.name.endswith("c.npy"):
            raise KeyboardInterrupt

    monkeypatch.setattr(record, "write_values", write)
    assert main(["mri", "in", "-o", "out", "--scores", "scores.csv", "--json", *QUICK]) == 130
    assert [Path(name).name for name in scored()] == ["a.npy", "b.npy"]
    assert len(json.loads(capsys.readouterr().out)) == 2
    assert {path.name[0] for path in Path("out").iterdir()} == {"a", "b"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_a_name_that_is_not_utf8_is_scored():
    Path("in/a.npy").rename(os.fsdecode(b"in/t\xeate.npy"))
    assert main(["mri", "in", "-o", "out", "--scores", "scores.csv", *QUICK]) == 0
    assert scored()[-1] == "in/t\\udceate.npy"


def test_a_draft_lies_in_the_folder_whose_permissions_it_should_get(tmp_path):
    path = tmp_path / ("long" * 62 + ".nii.gz")
    with atomic_path(path) as draft:
        assert draft.parent == tmp_path
        assert draft.name.endswith(".nii.gz")
        draft.write_text("whole")
    assert path.read_text() == "whole"
