"""31 spectral bands from an RGB photo: M3SR, and the colorimetry and baseline around it."""

from freqcore import InputError
from m3sr.methods import METHODS, reconstruct
from m3sr.metrics import psnr, rmse, score, spectral_angle, ssim
from m3sr.physics.colorimetry import WAVELENGTHS, render

__all__ = [
    "METHODS", "WAVELENGTHS", "InputError", "psnr", "reconstruct", "render", "rmse", "score",
    "spectral_angle", "ssim",
]  # fmt: skip
