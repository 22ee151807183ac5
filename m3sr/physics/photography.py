"""What happens to a picture between the scene and the file."""

from io import BytesIO

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from m3sr.physics.camera import Camera, response_to
from m3sr.physics.colorimetry import decode_srgb, encode_srgb

Photo = NDArray[np.uint8]  # sRGB (H, W, 3)


def eight_bits(rgb: NDArray[np.floating]) -> Photo:
    return (255 * rgb).round().clip(0, 255).astype(np.uint8)


def photograph(cube: NDArray[np.floating], camera: Camera) -> NDArray[np.float32]:
    """The linear picture, (..., 3), that a 12-bit sensor takes. What has no data is black."""
    return (4095 * np.nan_to_num(response_to(cube, camera)).clip(0, 1)).round() / 4095


def through_jpeg(photo: Photo, quality: int, subsampling: str = "4:2:0") -> Photo:
    file = BytesIO()
    Image.fromarray(photo).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file))


def exposed(rgb: NDArray[np.float32], gain: float) -> Photo:
    """sRGB in [0, 1], had the light been `gain` times as strong."""
    return eight_bits(encode_srgb(gain * decode_srgb(torch.tensor(rgb))).numpy())
