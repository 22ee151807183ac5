"""From the colours that a picture declares to sRGB. Little CMS does the converting."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.labels import Labels
from m3sr.physics.colorimetry import decode_srgb

Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]  # From a value to light.

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}
_UNSPECIFIED, _SRGB_CURVE = 2, 13
_D65 = (0.3127, 0.329)
# By their numbers in ITU-T H.273: x and y of white, red, green and blue.
_PRIMARIES = {
    1: (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),  # sRGB
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # PAL
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # NTSC
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # Rec. 2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_HDR_CURVES = {16: "PQ", 18: "HLG"}


def _rec_709(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(x < 0.081, x / 4.5, ((x + 0.099) / 1.099) ** (1 / 0.45))


_CURVES: dict[int, Curve] = dict.fromkeys((1, 6, 11, 12, 14, 15), _rec_709)
_CURVES |= {4: lambda x: x**2.2, 5: lambda x: x**2.8, 8: lambda x: x}
_CURVES |= {_SRGB_CURVE: lambda x: decode_srgb(torch.from_numpy(x)).numpy()}


def in_srgb(pixels: NDArray[Any], labels: Labels) -> NDArray[Any]:
    """(H, W, channels) as it is, if it is sRGB or says nothing; otherwise as sRGB (H, W, 3)."""
    in_profile = re.search(rb"(?s)cicp\0{4}.(.)", labels.profile or b"")
    for curve in (labels.codes and labels.codes[1], in_profile and ord(in_profile[1])):
        if curve in _HDR_CURVES:
            raise InputError(
                f"it is an HDR picture, with the {_HDR_CURVES[curve]} transfer curve, "
                "in which no value stands for white. Export it as SDR."
            )
    if labels.profile:
        profile = labels.profile if _needs_converting(labels.profile, pixels.shape[2]) else None
    elif (profile := _made_profile(labels) if pixels.shape[2] < 4 else None) is not None:
        pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    if profile is None:
        return pixels
    from imagecodecs import cms_profile, cms_transform

    spaces: dict[str, Any] = {"colorspace": _SPACES[pixels.shape[2]], "outcolorspace": "rgb"}
    return cms_transform(np.ascontiguousarray(pixels), profile, cms_profile("srgb"), **spaces)


def _made_profile(labels: Labels) -> bytes | None:
    """An ICC profile that says what the other labels do, or None if they say sRGB."""
    points, gamma = labels.chromaticities or _PRIMARIES[1], labels.gamma
    primaries, transfer = labels.codes or (_UNSPECIFIED, _UNSPECIFIED)
    if primaries not in (_UNSPECIFIED, *_PRIMARIES) or transfer not in (_UNSPECIFIED, *_CURVES):
        raise InputError(
            f"its colours, H.273's primaries {primaries} with transfer curve {transfer}, "
            "are of a kind that is not converted. Save it as sRGB."
        )
    points = _PRIMARIES.get(primaries, points)
    srgb = _CURVES[_SRGB_CURVE]
    curve = _CURVES.get(transfer, (lambda x: x**gamma) if gamma else srgb)
    if curve is srgb and np.allclose(points, _PRIMARIES[1], atol=2e-3) and not labels.narrow:
        return None
    from imagecodecs import cms_profile

    values = np.linspace(0, 1, 4096)
    values = ((255 * values - 16) / 219).clip(0, 1) if labels.narrow else values
    return cms_profile(
        "rgb",
        whitepoint=[*points[:2], 1],
        primaries=[value for i in (2, 4, 6) for value in (*points[i : i + 2], 1)],
        transferfunction=np.rint(65535 * curve(values)).astype(np.uint16),
    )


def _needs_converting(profile: bytes, channels: int) -> bool:
    """Converting from sRGB to itself would only add rounding. Editors also leave stale profiles."""
    from PIL.ImageCms import ImageCmsProfile

    parsed = ImageCmsProfile(io.BytesIO(profile)).profile
    name = (parsed.profile_description or "").lower()
    is_srgb = name.startswith(("srgb iec", "srgb built-in")) or name == "srgb"
    return parsed.xcolor_space.strip().lower() == _SPACES[channels] and not is_srgb
