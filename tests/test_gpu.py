"""The GPU path. Without a GPU, Triton's interpreter runs the kernels on small inputs."""

import os
import subprocess
import sys
import textwrap
import types
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from recurrences import arguments, assert_agrees, four_recurrences, image_arguments, recurrence

import hifi
import m3sr
from freqcore import InputError, directional_scan, selective_scan
from freqcore.device import pick_device
from freqlab.cli import main
from hifi.classical.compressed_sensing import compressed_sensing
from hifi.inputs import checked, prepare
from hifi.network import PRESETS, build
from m3sr.network import M3SR, Config

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
GPU_BACKENDS = [
    name for name in ("torch", "triton", "mamba-ssm") if find_spec(name.replace("-", "_"))
]

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
needs_triton = pytest.mark.skipif("triton" not in GPU_BACKENDS, reason="needs Triton")


@pytest.fixture
def small_tiles(monkeypatch):
    """So that tiny inputs cross every kind of boundary."""
    from freqcore.scan import triton_scan

    monkeypatch.setattr(triton_scan, "TILE_TOKENS", 4)
    for name in ("TILE_CHANNELS", "CARRY_TILES", "CARRY_CHANNELS", "RATE_SLOTS"):
        monkeypatch.setattr(triton_scan, name, 2)


@needs_triton
@pytest.mark.parametrize("shape", [(1, 19, 3, 3), (2, 8, 2, 4), (3, 3, 5, 2), (1, 1, 1, 1)])
def test_triton_matches_the_recurrence(shape, small_tiles):
    assert_agrees(partial(selective_scan, backend="triton"), recurrence, arguments(*shape), DEVICE)


@needs_triton
@pytest.mark.parametrize(("heads", "size", "rates"), [(1, 3, 1), (2, 1, 8)])
def test_triton_matches_four_recurrences(heads, size, rates, small_tiles):
    inputs = image_arguments(1, 2, 3, heads, size, rates)
    assert_agrees(partial(directional_scan, backend="triton"), four_recurrences, inputs, DEVICE)


@needs_triton
def test_the_kernels_compile_for_an_h100(tmp_path):
    """The interpreter accepts code that the compiler does not, and the compiler needs no GPU."""
    script = """
        import torch, triton
        from triton.backends.compiler import GPUTarget
        from triton.compiler import ASTSource
        from freqcore.scan import triton_kernels, triton_scan

        compiled = set()

        class CompileOnly:
            def __init__(self, kernel):
                self.kernel = kernel

            def __getitem__(self, grid):
                return self.compile

            def compile(self, *given, num_warps=4, **named):
                given = dict(zip(self.kernel.arg_names, given)) | named
                constants = {x.name: given[x.name] for x in self.kernel.params if x.is_constexpr}
                kinds = {torch.int64: "*i64", torch.float32: "*fp32", None: "i32"}
                signature = {k: kinds[getattr(x, "dtype", None)] for k, x in given.items()}
                signature |= dict.fromkeys(constants, "constexpr")
                source = ASTSource(self.kernel, signature, constants)
                target, options = GPUTarget("cuda", 90, 32), {"num_warps": num_warps}
                assert triton.compile(source, target, options).asm["cubin"]
                compiled.add(self.kernel.__name__)

        for name in ("summarise", "carry", "outputs", "gradients_onward", "gradients_back"):
            setattr(triton_kernels, name, CompileOnly(getattr(triton_kernels, name)))
        for length, directions, heads in ((256, 1, 128), (256, 4, 4), (4, 1, 128)):
            token = (2, length, directions)
            shapes = [(2, length, 128), (*token, heads), (directions, heads, 1)]
            shapes += [(*token, 16), (*token, 16), (128,)]
            inputs = [torch.zeros(shape, requires_grad=True) for shape in shapes]
            order = torch.zeros(directions, length, dtype=torch.int64)
            torch.ops.freqlab.scan(*inputs, order, "triton", False, True)[0].sum().backward()
        assert len(compiled) == 5
    """
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=environment, check=True)


@pytest.mark.skipif("mamba-ssm" in GPU_BACKENDS, reason="the real one is tested instead")
def test_mamba_ssm_is_given_its_documented_layout(monkeypatch):
    def selective_scan_fn(u, delta, A, B, C):
        assert all(x.is_contiguous() for x in (u, delta, A, B, C))
        assert (delta.shape, A.shape) == (u.shape, (u.shape[1], B.shape[1]))
        return recurrence(u.mT, delta.mT, A, B.mT, C.mT, 0).mT

    with pytest.raises(InputError, match="needs mamba_ssm"):
        selective_scan(*arguments(1, 2, 2, 2), backend="mamba-ssm")
    monkeypatch.setitem(
        sys.modules,
        "mamba_ssm.ops.selective_scan_interface",
        types.SimpleNamespace(selective_scan_fn=selective_scan_fn),
    )
    assert_agrees(partial(selective_scan, backend="mamba-ssm"), recurrence, arguments(2, 9, 5, 3))
    assert_agrees(
        partial(directional_scan, backend="mamba-ssm"),
        four_recurrences,
        image_arguments(2, 3, 4, 2, 3, 1),
    )
    del sys.modules["freqcore.scan.mamba_scan"]


@pytest.mark.parametrize("coils", [1, 2])
def test_the_networks_leave_no_tensor_behind_on_the_cpu(head, coils):
    """PyTorch's meta device refuses to mix with the CPU, as a GPU does."""
    kspace = hifi.to_kspace((head[:21, :30] + 1) * hifi.simulated_maps(coils, (21, 30)).numpy())
    measurement = prepare(*checked(kspace, np.arange(30) % 2 == 0))[0].to("meta")
    for preset in PRESETS.values():
        assert build(preset.changed(groups=3, units=1)).to("meta")(measurement).is_meta
    assert compressed_sensing(measurement).is_meta
    assert M3SR(Config()).to("meta")(torch.empty(1, 21, 30, 3, device="meta")).is_meta


def test_running_out_of_memory_is_explained(photo):
    def greedy(rgb):
        raise torch.OutOfMemoryError

    with pytest.raises(InputError, match="ran out of memory"):
        m3sr.reconstruct(photo, method=greedy)


@needs_triton
@pytest.mark.parametrize("fault", [None, "forward", "backward", "crash"])
def test_a_kernel_is_trusted_only_if_it_agrees_with_pytorch(monkeypatch, caplog, fault):
    from freqcore.scan import choice, triton_scan

    forward, backward, device = triton_scan.forward, triton_scan.backward, torch.device(DEVICE)
    faults = {
        "forward": ("forward", lambda *x, **y: 1.01 * forward(*x, **y)),
        "backward": ("backward", lambda *x, **y: [1.01 * z for z in backward(*x, **y)]),
        "crash": ("forward", lambda *x, **y: 1 / 0),
    }
    if fault:
        monkeypatch.setattr(triton_scan, *faults[fault])
    monkeypatch.setattr(choice, "_trusted", {})
    monkeypatch.setattr(choice, "_GPU_KERNELS", ["triton"])
    monkeypatch.setattr(choice, "_TRIALS", [(3, 1, 24, 5), (2, 4, 2, 1)][: 1 if fault else 2])
    seed = torch.get_rng_state()
    with torch.inference_mode():
        chosen = [choice.trusted_kernel(device, gradients) for gradients in (False, True)]
    assert chosen == {None: ["triton"] * 2, "backward": ["triton", "torch"]}.get(
        fault, ["torch"] * 2
    )
    assert ("failed its check" in caplog.text) == bool(fault)
    assert torch.equal(seed, torch.get_rng_state())


def test_a_gpu_gets_the_trusted_kernel_unless_overruled(monkeypatch):
    from freqcore.scan import choice

    gpu = torch.device("cuda", 0)
    monkeypatch.setattr(choice, "_trusted", {(gpu, False): "triton"})
    monkeypatch.delenv("FREQLAB_GPU_SCAN", raising=False)
    assert choice.choose("auto", gpu, torch.float32, False) == "triton"
    assert choice.choose("auto", gpu, torch.float64, False) == "torch"
    monkeypatch.setenv("FREQLAB_GPU_SCAN", "torch")
    assert choice.choose("auto", gpu, torch.float32, False) == "torch"


def test_a_gpu_is_picked_unless_overruled(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert [pick_device(name).type for name in (None, "cpu")] == ["cuda", "cpu"]
    monkeypatch.setenv("FREQLAB_DEVICE", "cpu")
    assert pick_device().type == "cpu"


def test_a_device_that_cannot_be_used_is_named(photo):
    with pytest.raises(InputError, match="does not run on mps"):
        m3sr.reconstruct(photo, device="mps")


@needs_gpu
@pytest.mark.parametrize("backend", GPU_BACKENDS)
class TestOnARealGpu:
    @pytest.mark.parametrize("shape", [(1, 8191, 128, 16), (3, 1001, 31, 5), (20_001, 4, 62, 16)])
    def test_the_scan(self, backend, shape):
        assert_agrees(
            partial(selective_scan, backend=backend), recurrence, arguments(*shape), "cuda"
        )

    def test_four_directions(self, backend):
        inputs = image_arguments(2, 37, 45, 2, 31, 1)
        assert_agrees(partial(directional_scan, backend=backend), four_recurrences, inputs, "cuda")

    def test_both_networks_agree_with_the_cpu(self, backend, head, photo, monkeypatch):
        monkeypatch.setenv("FREQLAB_GPU_SCAN", backend)
        acquired = (hifi.to_kspace(head), hifi.make_mask("equispaced", head.shape, 4))
        for reconstruct in (partial(hifi.reconstruct, *acquired), partial(m3sr.reconstruct, photo)):
            np.testing.assert_allclose(
                reconstruct(device="cuda"), reconstruct(device="cpu"), atol=5e-3
            )

    @pytest.mark.parametrize("problem", ["mri", "spectral"])
    def test_training(self, backend, problem, request, tmp_path, monkeypatch):
        monkeypatch.setenv("FREQLAB_GPU_SCAN", backend)
        data = str(request.getfixturevalue(f"{problem}_data"))
        assert (
            main(
                [
                    "train",
                    problem,
                    data,
                    "-o",
                    str(tmp_path / "x"),
                    "--steps",
                    "25",
                    "--device",
                    "cuda",
                ]
            )
            == 0
        )
