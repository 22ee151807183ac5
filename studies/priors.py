"""Make the Wiener and interval checkpoints: `python -m studies.priors DATA MATERIALS`.

DATA holds cubes, as for `freqlab train spectral`. MATERIALS holds train.npz, whose arrays are
reflectances, (materials, 31).
"""

import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from freqcore.bundled import shipped
from freqcore.checkpoint import Checkpoint
from m3sr.files.dataset import read_split
from m3sr.network.quantiles import LEVEL, QuantileConfig, Quantiles
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import BANDS, encode_srgb
from m3sr.wiener import STATISTICS

_PIXELS, _MATERIALS, _RATE = 400, 112, 1e-2  # Of each kind in a batch; and the learning rate.
_STOPS, _TINT, _DYE = 0.3, 0.03, 0.25  # Standard deviations, chosen on the validation sets.
_HARMONICS = torch.arange(1, 7)[:, None]
_RIPPLES = torch.cos(torch.pi * _HARMONICS * torch.linspace(0, 1, BANDS)) / _HARMONICS


def in_gamut(spectra: Tensor) -> Tensor:
    """Those of (n, 31) that sRGB can show."""
    linear = SRGB.forward(spectra)
    return spectra[((linear >= 0) & (linear <= 1)).all(-1)]


def statistics(pixels: Tensor) -> Checkpoint:
    pixels = pixels.double()
    kinds = {"plain": pixels, "levelled": pixels / (pixels.mean(1, keepdim=True) + 0.02).sqrt()}
    tensors = {name: x.T @ x / len(x) for name, x in kinds.items()}
    return Checkpoint(STATISTICS, {}, [{"pixels": len(pixels)}], tensors)


def _batch(pixels: Tensor, materials: Tensor) -> Tensor:
    """Pixels at other exposures, and materials with more or less of their dye, slightly tinted."""
    seen = pixels[torch.randint(len(pixels), (_PIXELS,))] * 2 ** (_STOPS * torch.randn(_PIXELS, 1))
    made = materials[torch.randint(len(materials), (_MATERIALS,))]
    made = made * (_TINT * torch.randn(_MATERIALS, len(_RIPPLES)) @ _RIPPLES).exp()
    strength = (_DYE * torch.randn(_MATERIALS, 1)).exp()  # By Beer and Lambert's law, a power.
    return torch.cat([seen / seen.amax(1, keepdim=True).clamp(min=1), made.clamp(1e-4) ** strength])


def quantiles(pixels: Tensor, materials: Tensor, steps: int) -> Checkpoint:
    """Minimise Winkler's score, which is the sum of the two quantile losses."""

    torch.manual_seed(0)
    network, started = Quantiles(QuantileConfig()), time.process_time()
    optimizer = torch.optim.AdamW(network.parameters(), _RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=steps)
    for _ in range(steps):
        truth = _batch(pixels, materials)
        low, high = network((255 * encode_srgb(SRGB.forward(truth))).round() / 255)
        outside = (low - truth).relu() + (truth - high).relu()
        optimizer.zero_grad()
        (high - low + 2 / (1 - LEVEL) * outside).mean().backward()
        optimizer.step()
        schedule.step()
    record = {"steps": steps, "pixels": len(pixels), "materials": len(materials)}
    return network.to_checkpoint([record | {"seconds": round(time.process_time() - started)}])


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m studies.priors", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("materials", type=Path)
    parser.add_argument("--steps", type=int, default=6000)
    given = parser.parse_args()
    cubes = (cube[::2, ::2] for _, cube in read_split(given.data, "train").values())
    pixels = torch.tensor(np.concatenate([cube.reshape(-1, BANDS) for cube in cubes]))
    measured = torch.tensor(np.concatenate([*np.load(given.materials / "train.npz").values()]))
    for made in (statistics(pixels), quantiles(pixels, in_gamut(measured), given.steps)):
        made.write(shipped(made.network))
