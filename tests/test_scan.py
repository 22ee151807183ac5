import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from mambapy.mamba import MambaBlock
from recurrences import arguments, assert_agrees, four_recurrences, image_arguments, recurrence

from freqcore import directional_scan, selective_scan
from freqcore.scan import cpu, reference

BACKENDS = ["numba", "torch"]


@pytest.fixture(params=[1, 3, 4], ids=lambda count: f"{count} threads")
def threads(request, monkeypatch):
    """Small inputs are made to take the paths that large ones take."""
    monkeypatch.setattr(cpu, "_VECTOR_STEPS_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: request.param)
    monkeypatch.setattr(reference, "CHUNK_ELEMENTS", 9000)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "shape",
    [
        (1, 1, 1, 1),
        (1, 257, 70, 16),
        (2, 33, 50, 3),
        (301, 4, 31, 16),
        (4, 64, 16, 40),
        (1, 65, 5, 1),
    ],
)
def test_matches_the_recurrence(backend, shape, threads):
    assert_agrees(lambda *x: selective_scan(*x, backend=backend), recurrence, arguments(*shape))


@pytest.mark.parametrize("backend", BACKENDS)
def test_rounding_does_not_build_up_over_a_long_memory(backend):
    u, delta, A, B, C, D = arguments(1, 8191, 16, 2)
    inputs = [u.abs(), torch.full_like(delta, 1e-3), A / 4, B.abs(), C, D]
    assert_agrees(lambda *x: selective_scan(*x, backend=backend), recurrence, inputs)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("batch", "heads", "size", "rates"), [(1, 2, 31, 1), (4, 3, 5, 8), (1, 1, 40, 1), (1, 20, 1, 1)]
)
def test_four_directions_match_four_recurrences(backend, batch, heads, size, rates, threads):
    inputs = image_arguments(batch, 7, 11, heads, size, rates)
    assert_agrees(lambda *x: directional_scan(*x, backend=backend), four_recurrences, inputs)


@pytest.mark.parametrize("backend", BACKENDS)
def test_takes_the_softplus_of_any_step(backend):
    raw = torch.linspace(-30, 100, 2000).view(1, 1, -1)
    one, A = torch.ones(1, 1, 1), -torch.ones(2000, 1)
    with torch.no_grad():  # One token of ones gives back its step size.
        y = selective_scan(one.expand_as(raw), raw, A, one, one, softplus=True, backend=backend)
    torch.testing.assert_close(y.double(), raw.double().exp().log1p(), rtol=1e-5, atol=0)


def test_matches_mambapy():
    inputs = arguments(2, 100, 24, 16)
    torch.testing.assert_close(
        selective_scan(*inputs), MambaBlock.selective_scan(None, *inputs), atol=1e-4, rtol=1e-4
    )


def test_is_right_on_a_cpu_without_wide_vectors(tmp_path):
    test = f"{__file__}::test_matches_mambapy"
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=os.environ | plain, check=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_memory_does_not_grow_with_length_times_channels_times_state(backend):
    script = f"""
        from benchmarks.timing import peak_bytes
        from freqcore.scan import reference, selective_scan
        from tests.recurrences import arguments

        reference.CHUNK_ELEMENTS = 2**17
        peaks = []
        for length in (128, 8192):
            inputs = [x.requires_grad_() for x in arguments(1, length, 64, 64)]
            selective_scan(*inputs, backend="{backend}").sum().backward()
            peaks.append(peak_bytes())
        every_state = 4 * 8192 * 64 * 64
        assert peaks[1] - peaks[0] < every_state / 2, peaks
    """
    eager_to_free = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    subprocess.run(command, env=eager_to_free, cwd=Path(__file__).parents[1], check=True)


def test_threads_calling_at_once_get_their_own_answers(threads):
    jobs = [arguments(1, 500, 48, 8) for _ in range(16)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda job: selective_scan(*job), jobs))
    assert all(torch.equal(y, selective_scan(*job)) for y, job in zip(together, jobs, strict=True))


def test_takes_views_other_precisions_and_no_skip():
    u, delta, A, B, C, _ = arguments(2, 20, 8, 4)
    expected = recurrence(u, delta, A, B, C, 0)
    torch.testing.assert_close(selective_scan(u.mT.contiguous().mT, delta, A, B, C), expected)
    for kind in (torch.bfloat16, torch.float64):
        y = selective_scan(u.to(kind), delta, A, B, C)
        assert y.dtype == kind
        torch.testing.assert_close(y.float(), expected, atol=0.1, rtol=0.02)


def test_a_nan_stays_in_its_own_sequence():
    inputs = arguments(2, 9, 4, 2)
    inputs[1][0, 3] = torch.nan
    y = selective_scan(*inputs)
    assert y[0, 3:].isnan().all()
    assert y[1].isfinite().all()


@pytest.mark.parametrize("wrong", range(6))
def test_refuses_mismatched_shapes(wrong):
    inputs = arguments(2, 9, 8, 4)
    inputs[wrong] = inputs[wrong][..., :-1]
    with pytest.raises(ValueError, match="must"):
        selective_scan(*inputs)
