"""The Python interface, on the CPU. Our own work goes first, so that the peak memory is ours."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

import hifi
import hifi.network
import m3sr
import m3sr.network
from benchmarks import inputs
from benchmarks.timing import Row, matmul_seconds, median_seconds, peak_bytes
from freqcore import selective_scan
from studies.scanner import run_bart, write_cfl

mri = partial(hifi.reconstruct, device="cpu")
spectral = partial(m3sr.reconstruct, device="cpu")


def scan_seconds(
    function: Callable[..., torch.Tensor], arguments: list[torch.Tensor], repeats: int
) -> tuple[float, float]:
    """Forward alone, and forward with backward."""
    forward = median_seconds(torch.no_grad()(lambda: function(*arguments)), repeats)
    return forward, median_seconds(
        lambda: torch.autograd.grad(function(*arguments), arguments, arguments[0]), repeats
    )


def scan() -> Iterator[Row]:
    from mambapy.mamba import MambaBlock

    arguments = inputs.scan_arguments(16384)
    ours, peak = scan_seconds(selective_scan, arguments, 31), peak_bytes()
    theirs = scan_seconds(partial(MambaBlock.selective_scan, None), arguments, 5)
    yield Row("Scan (1, 16384, 128), state 16", ours[0], "mambapy", theirs[0], 100, peak)
    yield Row("The same, with backward", ours[1], "mambapy", theirs[1], 60, peak)


def hifi_mamba() -> Iterator[Row]:
    from sigpy.mri.app import TotalVariationRecon

    def sigpy() -> Any:
        return TotalVariationRecon(
            kspace[None], np.ones_like(kspace)[None], 0.03, max_iter=200, show_pbar=False
        ).run()

    kspace, mask = inputs.acquisition(256, 256)
    runs = [partial(mri, kspace, mask, method=name) for name in (None, "compressed-sensing")]
    ours, peak = [median_seconds(run, 15) for run in runs], peak_bytes()
    theirs = median_seconds(sigpy, 5, 1)
    psnr = [hifi.psnr(np.abs(run()), inputs.head(256, 256)) for run in (runs[1], sigpy)]
    name = f"SigPy's TV, 200 iterations ({psnr[1]:.1f} dB)"
    yield Row("Shipped HiFi-Mamba, 256×256", ours[0], name, theirs, 8, peak)
    yield Row(f"Compressed sensing ({psnr[0]:.1f} dB)", ours[1], name, theirs, 4, peak)


def coils() -> Iterator[Row]:
    kspace, mask = inputs.acquisition(256, 256, 8)
    ours, peak, theirs = median_seconds(partial(mri, kspace, mask), 9), peak_bytes(), None
    with TemporaryDirectory() as folder:
        write_cfl(Path(folder, "kspace"), kspace)
        if shutil.which("bart"):
            run = partial(run_bart, folder, "ecalib -m1 -c0", "W:3:0:0.003")
            theirs = median_seconds(run, 5, 1)
    yield Row("HiFi-Mamba, 8 coils, 256×256", ours, "BART's ecalib and pics", theirs, 5, peak)
    seconds = median_seconds(partial(mri, *inputs.acquisition(640, 320, 16)), 3, 0)
    yield Row("HiFi-Mamba, 16 coils, 640×320", seconds, peak_bytes=peak_bytes())


def _against_matmul(
    work: str, run: Callable[[], object], billions: float, repeats: int
) -> Iterator[Row]:
    seconds, peak = median_seconds(run, repeats, 1), peak_bytes()
    yield Row(work, seconds, f"matmul of {billions:g} G", matmul_seconds(billions), 1, peak)


def m3sr_shipped() -> Iterator[Row]:
    return _against_matmul(
        "Shipped M3SR, 482×512", partial(spectral, inputs.photo(482, 512)), 37, 9
    )


def interval() -> Iterator[Row]:
    for height, width, repeats in ((482, 512, 5), (2000, 2000, 1)):
        photo = inputs.photo(height, width)
        alone, bounded = (
            median_seconds(partial(run, photo, device="cpu"), repeats, repeats // 5)
            for run in (m3sr.reconstruct, m3sr.interval)
        )
        work = f"M3SR's interval, {height}×{width}"
        yield Row(work, bounded, "1.5 times the estimate", 1.5 * alone, 1, peak_bytes())


def hifi_paper() -> Iterator[Row]:
    run = partial(mri, *inputs.acquisition(256, 256), method="hifi-mamba-p2")
    return _against_matmul("Paper P2, 256×256", run, 1.5 * 45, 7)


def m3sr_paper() -> Iterator[Row]:
    run = partial(spectral, inputs.photo(482, 512), method="m3sr-paper")
    return _against_matmul("Paper M3SR, 482×512", run, 190, 5)


def _growth(
    name: str,
    work: Callable[[int, int], Callable[[], object]],
    usual: tuple[int, int],
    *sizes: tuple[int, int],
) -> Iterator[Row]:
    per_pixel = median_seconds(work(*usual)) / (usual[0] * usual[1])
    for height, width in sizes:
        seconds = median_seconds(work(height, width), 3, 0)
        baseline = f"{usual[0]}×{usual[1]}, scaled by pixels"
        yield Row(
            f"{name}, {height}×{width}",
            seconds,
            baseline,
            per_pixel * height * width,
            None,
            peak_bytes(),
        )


def hifi_growth() -> Iterator[Row]:
    return _growth(
        "HiFi-Mamba",
        lambda *size: partial(mri, *inputs.acquisition(*size)),
        (256, 256),
        (217, 301),
        (809, 811),
    )


def m3sr_growth() -> Iterator[Row]:
    return _growth(
        "M3SR",
        lambda *size: partial(spectral, inputs.photo(*size)),
        (482, 512),
        (1523, 1619),
        (3000, 4000),
    )
