"""What a shared link shows."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from freqcore.bundled import bundled
from freqlab.lessons.bands import split, squared

TITLE = "FreqLab: frequency decoupling, live"
DESCRIPTION = (
    "Split an image into low and high frequencies, and treat each in its own way. "
    "Two trained networks, for MRI and for spectra, show how, and whether it helps."
)

_SIDE, _GAP = 320, 80


@cache
def picture() -> bytes:
    """The example head as low plus high, 1200 × 630."""
    head = squared(np.asarray(Image.open(bundled("assets") / "mri/head.png")), _SIDE)
    low, high = split(head, 0.03)
    poster = Image.new("L", (1200, 630))
    pen = ImageDraw.Draw(poster)

    def write(text: str, x: float, y: float, size: int) -> None:
        pen.text((x, y), text, 255, ImageFont.load_default(size), anchor="mm")

    write(TITLE, 600, 90, 56)
    parts = {"An image": (head, "="), "low": (low, "+"), "high": (0.5 + 1.5 * high, "")}
    for index, (name, (part, sign)) in enumerate(parts.items()):
        left = 40 + index * (_SIDE + _GAP)
        poster.paste(Image.fromarray((255 * part.clip(0, 1)).astype(np.uint8)), (left, 180))
        write(name, left + _SIDE / 2, 550, 40)
        write(sign, left + _SIDE + _GAP / 2, 340, 72)
    poster.save(file := io.BytesIO(), "png")
    return file.getvalue()
