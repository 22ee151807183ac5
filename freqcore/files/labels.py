"""What a picture's file says about its colours, and about which way is up."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

_ADOBE_RGB = (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
_ADOBE_GAMMA = 563 / 256
_SRGB_CODES = (1, 13)


@dataclass(frozen=True)
class Labels:
    """None stands for what the file does not say. Of colour's labels, earlier ones prevail."""

    orientation: Any = None  # EXIF's, from 1 to 8.
    profile: bytes | None = None  # ICC.
    codes: tuple[int, int] | None = None  # Primaries and transfer curve, as H.273 numbers them.
    chromaticities: tuple[float, ...] | None = None  # x and y of white, red, green and blue.
    gamma: float | None = None  # Light is the value to this power.
    narrow: bool = False  # Black and white are 16 and 235 of 255, as in video.


def exif_labels(load: Callable[[Any], Any]) -> Labels:
    """`load` fills an empty Exif, or returns a full one. What is broken in it is passed over."""
    from PIL import Image
    from PIL.ExifTags import IFD, Base

    labels, exif = Labels(), Image.Exif()
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        exif = load(exif) or exif
        labels = Labels(exif.get(Base.Orientation))
        camera = exif.get_ifd(IFD.Exif)
        space = camera.get(Base.ColorSpace)  # 1 is sRGB. Some cameras write 2 for Adobe RGB.
        if space == 2 or (
            space != 1 and IFD.Interop in camera and exif.get_ifd(IFD.Interop).get(1) == "R03"
        ):
            labels = replace(labels, chromaticities=_ADOBE_RGB, gamma=_ADOBE_GAMMA)
        elif space != 1:
            points = tuple(map(float, (*exif[Base.WhitePoint], *exif[Base.PrimaryChromaticities])))
            gamma = float(camera.get(Base.Gamma, 0)) or None
            labels = replace(labels, chromaticities=points, gamma=gamma)
    return labels


def pillow_labels(image: Any, start: bytes) -> Labels:
    """Pillow passes over PNG's cICP and AVIF's nclx, so they are found in the file's `start`."""
    info = image.info
    labels = replace(exif_labels(lambda _: image.getexif()), profile=info.get("icc_profile"))
    if image.format == "AVIF" and (nclx := re.search(rb"(?s)colrnclx\0(.)\0(.)", start)):
        return replace(labels, codes=(ord(nclx[1]), ord(nclx[2])))
    if image.format != "PNG":
        return labels
    if cicp := re.search(rb"(?s)\0\0\0\x04cICP(.)(.)\0(.)", start.partition(b"IDAT")[0]):
        return Labels(
            labels.orientation, codes=(ord(cicp[1]), ord(cicp[2])), narrow=not ord(cicp[3])
        )
    if "srgb" in info:
        return replace(labels, codes=_SRGB_CODES)
    gamma = 1 / info["gamma"] if info.get("gamma") else labels.gamma
    if abs(info.get("gamma", 0) - 1 / 2.2) < 1e-3:  # How programs label sRGB for older readers.
        gamma = None
    return replace(
        labels, chromaticities=info.get("chromaticity", labels.chromaticities), gamma=gamma
    )
