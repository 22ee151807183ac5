"""MRI from undersampled k-space: HiFi-Mamba, and the physics and baselines around it."""

from freqcore import InputError
from hifi.fourier import fft2c, ifft2c
from hifi.masks import MASKS, achieved_acceleration, make_mask
from hifi.methods import METHODS, reconstruct
from hifi.metrics import nmse, psnr, score, ssim
from hifi.simulation import to_kspace

__all__ = [
    "MASKS", "METHODS", "InputError", "achieved_acceleration", "fft2c", "ifft2c", "make_mask",
    "nmse", "psnr", "reconstruct", "score", "ssim", "to_kspace",
]  # fmt: skip
