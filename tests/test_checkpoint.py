import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import hifi
import m3sr
from freqcore import InputError
from freqcore.atomic import atomic_path
from freqcore.checkpoint import Checkpoint
from freqlab.jobs import MriJob
from hifi.network import FAMILY, PRESETS, build

SMALL = PRESETS["shipped"].changed(groups=1, guidance=False)


def test_a_checkpoint_rebuilds_its_network(tmp_path):
    network, path = build(SMALL), tmp_path / "net.safetensors"
    network.to_checkpoint([{"steps": 7}]).write(path)
    loaded = FAMILY.load(path)
    assert loaded.config == SMALL
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=0, rtol=0)
    assert Checkpoint.read(path, "hifi-mamba").training == [{"steps": 7}]


def test_a_rewritten_checkpoint_is_loaded_afresh(tmp_path):
    path, cpu = tmp_path / "net.safetensors", torch.device("cpu")
    for groups in (1, 2):
        build(SMALL.changed(groups=groups)).to_checkpoint([]).write(path)
        os.utime(path, (groups, groups))
        assert FAMILY.shared(path, cpu).config.groups == groups
        assert FAMILY.shared(path, cpu) is FAMILY.shared(path, cpu)


def test_an_export_names_the_weights_that_made_it(tmp_path, slices):
    path, source = tmp_path / "net.safetensors", tmp_path / "slices.npy"
    np.save(source, slices)
    build(SMALL).to_checkpoint([]).write(path)
    before, job = hashlib.sha256(path.read_bytes()).hexdigest(), MriJob(checkpoint=path)
    job(source, tmp_path / "undisturbed.npy")

    def retraining(indices):
        for index in indices:
            yield index
            build(SMALL).to_checkpoint([]).write(path)

    report = job(source, tmp_path / "disturbed.npy", retraining)
    assert report["settings"]["checkpoint_sha256"] == before
    assert np.array_equal(*(np.load(tmp_path / f"{x}disturbed.npy") for x in ("un", "")))


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Marker(), tmp_path / "model.pth")
    with pytest.raises(InputError, match="never loaded"):
        FAMILY.load(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (None, "not written by FreqLab"),
        ({"format_version": "99"}, "format version 99"),
        (
            {"format_version": "1", "network": "m3sr", "config": "{}", "training": "[]"},
            "holds m3sr",
        ),
        (
            {"format_version": "1", "network": "hifi-mamba", "config": "{}", "training": "[]"},
            "do not fit",
        ),
    ],
)
def test_the_wrong_file_is_explained(tmp_path, metadata, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "x.safetensors", metadata)
    with pytest.raises(InputError, match=cause):
        FAMILY.load(tmp_path / "x.safetensors")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail_halfway():
        with atomic_path(path) as draft:
            draft.write_text("half")
            raise OSError("disk full")

    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "method",
    [method for method in (*hifi.METHODS.values(), *m3sr.METHODS.values()) if method.weights],
    ids=lambda method: method.name,
)
def test_shipped_weights_are_small_and_match_their_card(method):
    path = method.weights
    assert path.stat().st_size < 10**7
    assert sum(run["steps"] for run in Checkpoint.read(path).training) > 1000
    assert method.sha256[:16] in path.with_name("README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["hifi-published", "hifi-carried", "hifi-refined", "m3sr", "m3sr-brightened"]
)
def test_format_1_checkpoints_still_give_what_they_gave(name):
    """The files are tiny random networks, and their results when the format was released."""
    folder = Path(__file__).with_name("format1")
    saved, options = (
        np.load(folder / "results.npz"),
        {"checkpoint": folder / f"{name}.safetensors", "device": "cpu"},
    )
    if name.startswith("m3sr"):
        result = m3sr.reconstruct(saved["rgb"], **options)
    else:
        result = hifi.reconstruct(saved["kspace"], saved["mask"], **options)
    np.testing.assert_allclose(result, saved[name], atol=1e-3)
