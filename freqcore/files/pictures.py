"""Picture files, decoded at their full depth and turned upright."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.errors import InputError
from freqcore.files.limits import MAX_PICTURE_PIXELS, check_values

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".webp",
    ".bmp",
    ".gif",
    ".heic",
    ".heif",
    ".avif",
    *TIFF_SUFFIXES,
)

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "HEIF", "AVIF", "TIFF")
_ORIENTATION = 0x0112
# EXIF orientation: whether to transpose, then the step along rows and along columns.
_UPRIGHT = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


@dataclass(frozen=True)
class Picture:
    pages: NDArray[Any]  # (pages, H, W, channels): 1 for grey, 3 for RGB, 4 for CMYK.
    alpha: NDArray[Any] | None  # (pages, H, W, 1), of the same type.
    profile: bytes | None  # ICC.


def read_picture(path: Path) -> Picture:
    from PIL import Image, UnidentifiedImageError
    from pillow_heif import register_heif_opener

    if path.suffix.lower() in TIFF_SUFFIXES:
        return _read_tiff(path)
    register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError as error:
        raise InputError(
            "it is not a picture in a known format, or its header is damaged."
        ) from error
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    with image:
        if image.width * image.height > MAX_PICTURE_PIXELS:
            raise _too_large()
        colours = 4 if image.mode == "CMYK" else 1 if Image.getmodebase(image.mode) == "L" else 3
        if image.format == "PNG" and ";16" in str(image.tile[0].args):
            from imagecodecs import png_decode  # Pillow cuts 16-bit colour to 8 bits.

            pixels = png_decode(path.read_bytes())
            colours = 1 if np.atleast_3d(pixels).shape[2] < 3 else 3
        elif image.mode.startswith(("I", "F", "CMYK")):
            pixels = np.asarray(image)
        else:
            mode = ("L" if colours == 1 else "RGB") + "A" * image.has_transparency_data
            pixels = np.asarray(image.convert(mode))
        orientation, profile = image.getexif().get(_ORIENTATION), image.info.get("icc_profile")
    return _picture(np.atleast_3d(pixels)[None], colours, orientation, profile)


def _read_tiff(path: Path) -> Picture:
    import tifffile

    kinds: Any = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.imagelength * page.imagewidth > MAX_PICTURE_PIXELS:
            raise _too_large()
        if _ends_early(file):
            raise InputError("the file is cut short: some of its pages are missing.")
        # Pages written one at a time can each count as a series.
        series = [s for s in file.series if s.shape == file.series[0].shape]
        check_values((len(series), *series[0].shape))
        pixels, axes = np.stack([s.asarray() for s in series]), "_" + series[0].axes
        pixels = np.moveaxis(pixels, axes.index("S"), -1) if "S" in axes else pixels[..., None]
        pixels = pixels.reshape(-1, page.imagelength, page.imagewidth, pixels.shape[-1])
        colours = {kinds.RGB: 3, kinds.YCBCR: 3, kinds.PALETTE: 3, kinds.SEPARATED: 4}.get(
            page.photometric, 1
        )
        if page.photometric == kinds.CIELAB:
            raise InputError("it is in Lab colour. Save it as RGB.")
        if page.photometric == kinds.PALETTE and page.colormap is not None:
            pixels = page.colormap.T[pixels[..., 0]]
        elif page.photometric == kinds.MINISWHITE and pixels.dtype.kind in "ub":
            pixels = ~pixels
        if not any(page.extrasamples) and pixels.shape[-1] > colours:  # Bands, and not alpha.
            if colours == 1:
                pixels = np.moveaxis(pixels, -1, 1).reshape(-1, *pixels.shape[1:3], 1)
            pixels = pixels[..., :colours]
        return _picture(pixels, colours, page.tags.valueof(_ORIENTATION), page.iccprofile)


def _ends_early(file: Any) -> bool:
    """tifffile only logs this, and goes on with the pages that it found."""
    file.filehandle.seek(file.pages.next_page_offset)
    promised = (file.imagej_metadata or {}).get("images", 1) * file.pages.first.size
    return any(file.filehandle.read(file.tiff.offsetsize)) or file.series[0].size < promised


def _picture(
    pixels: NDArray[Any], colours: int, orientation: Any, profile: bytes | None
) -> Picture:
    transpose, down, across = _UPRIGHT.get(orientation, (0, 1, 1))
    pixels = (pixels.swapaxes(1, 2) if transpose else pixels)[:, ::down, ::across]
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    alpha = pixels[..., colours : colours + 1] if pixels.shape[-1] > colours else None
    return Picture(pixels[..., :colours], alpha, profile)


def _too_large() -> InputError:
    return InputError(f"it is larger than the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels.")
