"""Different spectra can have one colour."""

import numpy as np

from freqlab.lessons import Array
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import WAVELENGTHS


def paints(hidden_amount: float) -> Array:
    """Two reflectances, (2, 31), that differ by a ripple which RGB cannot see in daylight."""
    first = 0.42 + 0.12 * np.tanh((WAVELENGTHS - 560) / 60)
    ripple, camera = np.cos((WAVELENGTHS - 545) * 2 * np.pi / 85), SRGB.response.double().numpy()
    hidden = ripple - camera @ np.linalg.lstsq(camera, ripple)[0]
    return np.stack([first, first + 0.28 * hidden_amount * hidden / np.abs(hidden).max()])
