"""MRI from undersampled k-space: HiFi-Mamba, and the physics and baselines around it."""

from freqcore import InputError
from hifi.methods import METHODS, reconstruct
from hifi.metrics import nmse, psnr, score, ssim
from hifi.physics.fourier import fft2c, ifft2c
from hifi.physics.masks import MASKS, achieved_acceleration, make_mask
from hifi.physics.simulation import to_kspace

__all__ = [
    "MASKS", "METHODS", "InputError", "achieved_acceleration", "fft2c", "ifft2c", "make_mask",
    "nmse", "psnr", "reconstruct", "score", "ssim", "to_kspace",
]  # fmt: skip
