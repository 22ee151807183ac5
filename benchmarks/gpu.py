"""The GPU path, with each back end that is installed. tests/test_gpu.py checks its results."""

import os
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch

import hifi
import m3sr
from benchmarks import inputs
from benchmarks.library import scan_seconds
from benchmarks.timing import Row, median_seconds
from freqcore import selective_scan

BACKENDS = [name for name in ("torch", "triton", "mamba-ssm") if find_spec(name.replace("-", "_"))]


def gpu_scan(device: str = "cuda", lengths: tuple[int, ...] = (25_600, 102_400)) -> Iterator[Row]:
    for length in lengths:
        arguments = inputs.scan_arguments(length, device)
        u, delta, A, B, C, D = (x.detach() for x in arguments)
        # Adding u to delta reads and writes what a scan must, but for the far smaller B and C.
        baseline, reference, target = (
            "the memory floor",
            median_seconds(partial(torch.add, u, delta), 31),
            0.25,
        )
        if "mamba-ssm" in BACKENDS:
            from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

            u, delta, B, C = (
                x.mT.contiguous() for x in (u, delta, B, C)
            )  # Its own layout, untimed.
            baseline, reference, target = (
                "mamba-ssm",
                median_seconds(partial(selective_scan_fn, u, delta, A, B, C, D), 31),
                2,
            )
        for backend in BACKENDS:
            choice: Any = backend
            forward, both = scan_seconds(partial(selective_scan, backend=choice), arguments, 15)
            work = f"{backend} scan (1, {length}, 128)"
            yield Row(
                work, forward, baseline, reference, target if backend == "triton" else None, _peak()
            )
            yield Row(f"{work}, with backward", both)


def gpu_networks(device: str = "cuda") -> Iterator[Row]:
    mri = partial(hifi.reconstruct, *inputs.acquisition(320, 320), device=device)
    small = inputs.acquisition(256, 256)
    spectral = partial(m3sr.reconstruct, inputs.photo(482, 512), device=device)
    cases: list[tuple[str, Any, float]] = [
        ("Shipped HiFi-Mamba, 256×256", partial(hifi.reconstruct, *small, device=device), 0.005),
        ("Paper P2, 320×320", partial(mri, method="hifi-mamba-p2"), 0.010),
        ("Paper M3SR, 482×512", partial(spectral, method="m3sr-paper"), 0.025),
    ]
    for backend in BACKENDS:
        os.environ["FREQLAB_GPU_SCAN"] = backend
        for work, run, goal in cases:
            yield Row(
                f"{work}, {backend}", median_seconds(run), "the goal on an H100", goal, 1, _peak()
            )


def _peak() -> int | None:
    """GPU memory since the last row."""
    if not torch.cuda.is_initialized():
        return None
    peak = torch.cuda.max_memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    return peak
