"""The networks as PyTorch modules, in other people's programs."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
from recurrences import arguments
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import hifi
import hifi.network
import m3sr
import m3sr.network
from freqcore import InputError, selective_scan
from hifi.physics.measurement import measure

ROOT = Path(__file__).parents[1]


def mri_batch(head, coils):
    images = torch.tensor(np.stack([head[::8, ::6], 9 * head.T[::8, ::6]]))[:, None]
    masks = [hifi.make_mask("random", (32, 43), 2, seed=seed) for seed in (0, 1)]
    return hifi.fft2c(images * hifi.simulated_maps(coils, (32, 43))), torch.tensor(np.stack(masks))[
        :, None
    ]


@pytest.mark.parametrize("coils", [1, 3])
def test_a_batch_gives_what_reconstruct_gives_for_each(coils, head):
    kspace, masks = mri_batch(head, coils)
    for found, k, mask in zip(hifi.load()(kspace, masks), kspace, masks, strict=True):
        expected = torch.tensor(hifi.reconstruct(k.numpy(), mask.numpy(), device="cpu"))
        assert (found - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.parametrize("name", m3sr.METHODS)
def test_a_batch_of_photos_does_too(name, photo):
    photos = np.stack([photo, photo[::-1] // 3])
    cubes = m3sr.load(name)(torch.tensor(photos).permute(0, 3, 1, 2) / 255).clamp(min=0)
    for found, each in zip(cubes.detach().permute(0, 2, 3, 1), photos, strict=True):
        np.testing.assert_allclose(found, m3sr.reconstruct(each, method=name), atol=5e-4)


@pytest.mark.parametrize("case", ["one coil", "coils", "p2", "m3sr", "per-pixel", "paper"])
def test_every_layer_runs_and_has_a_gradient(case, head, tmp_path):
    problem, preset = (hifi, "shipped") if "coil" in case or case == "p2" else (m3sr, case)
    source = case if case in m3sr.METHODS else None
    if case in ("p2", "paper"):
        source, preset = tmp_path / "net", problem.network.PRESETS[case]
        problem.network.build(preset).to_checkpoint([]).write(source)
    module, fired = problem.load(source), set()
    layers = {
        name: layer
        for name, layer in module.named_modules()
        if type(layer) not in (torch.nn.ModuleList, torch.nn.ModuleDict)
    }
    for name, layer in layers.items():
        layer.register_forward_hook(lambda *_, name=name: fired.add(name))
    photo = torch.rand(1, 3, 16, 16).round(decimals=1) / 2  # Dark, with some pure black.
    x, *rest = mri_batch(head, 1 + (case == "coils")) if problem is hifi else (photo,)
    module(x.requires_grad_(), *rest).abs().sum().backward()
    assert fired == layers.keys()
    assert all(each.grad.isfinite().all() for each in (x, *module.parameters()))
    assert x.grad.any()


def test_a_loaded_network_is_the_callers_own_and_can_be_saved(photo, tmp_path):
    before, module = m3sr.reconstruct(photo), m3sr.load()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter *= 0.9
    module.save(tmp_path / "mine.safetensors")
    mine = m3sr.reconstruct(photo, checkpoint=tmp_path / "mine.safetensors")
    np.testing.assert_allclose(mine, m3sr.reconstruct(photo, method=module), atol=5e-4)
    assert np.abs(mine - before).max() > 0.01
    assert np.array_equal(m3sr.reconstruct(photo), before)


@pytest.mark.parametrize("source", ["zero-filled", "nothing.safetensors"])
def test_only_a_network_can_be_loaded(source):
    with pytest.raises(InputError, match="none of hifi-mamba"):
        hifi.load(source)


def test_the_scan_is_a_sound_operator():
    u, delta, A, B, C, D = (x.requires_grad_() for x in arguments(2, 70, 20, 4))
    inputs = (
        u,
        delta[:, :, None],
        A[None],
        B[:, :, None],
        C[:, :, None],
        D,
        torch.arange(70)[None],
    )
    results = torch.library.opcheck(torch.ops.freqlab.scan, (*inputs, "numba", False, True))
    assert set(results.values()) == {"SUCCESS"}


def test_a_unit_compiles_to_one_graph():
    unit, x = hifi.load().network.groups[0][0], torch.randn(1, 6, 8, 64, requires_grad=True)
    outputs = [f(x)[0] for f in (unit, torch.compile(unit, backend="aot_eager", fullgraph=True))]
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(y.sum(), x)[0] for y in outputs), atol=1e-4, rtol=1e-4)


def test_the_flop_counter_gives_the_papers_figure_and_sees_the_scans():
    kspace = torch.randn(1, 1, 32, 32, dtype=torch.complex64)
    with FlopCounterMode(display=False) as counter:
        network = hifi.network.build(hifi.network.PRESETS["p2"])
        network(measure(kspace, torch.ones(1, 1, 32, dtype=torch.bool)))
    scans = counter.get_flop_counts()["Global"][torch.ops.freqlab.scan]
    assert scans / 2 == 12 * 16 * 16 * 128 * 16 * 3
    # The paper counts multiply-adds at 320×320, which is a hundred times the pixels.
    assert 100 * (counter.get_total_flops() - scans) / 2 == pytest.approx(67.87e9, rel=0.05)
    with FlopCounterMode(display=False) as counter:
        selective_scan(*(x.requires_grad_() for x in arguments(1, 9, 4, 2))).sum().backward()
    assert counter.get_total_flops() == 3 * 2 * 9 * 4 * 2 * 3


def test_the_library_leaves_its_process_alone():
    script = """
        import ctypes, os, signal, tempfile, warnings
        import numpy as np, torch

        def state():
            return (
                np.get_printoptions(), np.geterr(), dict(os.environ), tempfile.gettempdir(),
                torch.get_num_threads(), torch.get_rng_state().tolist(), torch.is_grad_enabled(),
                signal.getsignal(signal.SIGTERM),
            )

        asked, lookup = [], ctypes.CDLL.__getitem__
        ctypes.CDLL.__getitem__ = lambda self, name: asked.append(name) or lookup(self, name)
        before = state()
        import freqlab, hifi, hifi.files, m3sr, m3sr.files
        from m3sr.physics.illuminants import illuminant

        hifi.load(), m3sr.load()
        hifi.reconstruct(np.ones((2, 16, 16), complex), np.arange(16) % 2 == 0)
        m3sr.render(m3sr.reconstruct(np.ones((9, 9, 3))), m3sr.Camera.srgb(illuminant("A")))
        assert state() == before
        assert "mallopt" not in asked
        from freqlab.allocator import keep_freed_memory, platform

        keep_freed_memory()
        assert "mallopt" in asked or platform.libc_ver()[0] != "glibc"
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=ROOT, check=True)


def test_help_is_made_from_the_tables_without_importing_torch():
    code = "import sys, freqlab.cli; freqlab.cli._parser(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    command = [sys.executable, "-m", "freqlab", "mri", "--help"]
    text = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    assert ",".join(hifi.METHODS) in "".join(text.split())


def test_the_manuals_python_runs(tmp_path, monkeypatch):
    manual = (ROOT / "docs/scripts.md").read_text(encoding="utf-8").partition("## Command line")[0]
    examples, names = re.findall(r"```python\n(.*?)```", manual, re.DOTALL), {}
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hifi.METHODS, "_methods", dict(hifi.METHODS))
    for example in examples:
        exec(example, names)
    assert hifi.load("mine.safetensors").network.config == hifi.load().network.config
