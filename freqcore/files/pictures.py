"""Picture files, decoded at their full depth and turned upright."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.errors import InputError
from freqcore.files.labels import Labels, exif_labels, pillow_labels
from freqcore.files.limits import TOO_MANY_PIXELS, check_pixels, check_values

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
    ".hif",
    ".avif",
    *TIFF_SUFFIXES,
)

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "AVIF", "TIFF")
_TIFF_JPEGS = (6, 7, 33007, 34892)
_HEIF = re.compile(rb"(?s)....ftyp(?!.{0,40}avi[fs])")
_MILLIMETRES = {"cm": 10, "mm": 1, "um": 1e-3, "micron": 1e-3, "\\u00B5m": 1e-3}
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
    labels: Labels
    spacing: tuple[float, float] | None = None  # Of rows and of columns, in mm.


def read_picture(path: Path) -> Picture:
    if path.suffix.lower() in TIFF_SUFFIXES:
        return _read_tiff(path)
    with path.open("rb") as file:
        start = file.read(2**17)
    if _HEIF.match(start):
        return _read_heif(path)
    with warnings.catch_warnings(action="ignore"):  # Of large pictures, and of broken EXIF.
        return _read_with_pillow(path, start)


def _read_with_pillow(path: Path, start: bytes) -> Picture:
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError as error:
        raise InputError(
            "it is not a picture in a known format, or its header is damaged."
        ) from error
    except Image.DecompressionBombError as error:
        raise InputError(TOO_MANY_PIXELS) from error
    with image:
        check_pixels(image.width * image.height)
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
        return _picture(np.atleast_3d(pixels)[None], colours, pillow_labels(image, start))


def _read_heif(path: Path) -> Picture:
    """Not through Pillow, where it would have to be registered for the whole process."""
    from pi_heif import open_heif

    image = open_heif(path, convert_hdr_to_8bit=False)
    check_pixels(image.size[0] * image.size[1])
    pixels, nclx = np.atleast_3d(np.array(image)), image.info.get("nclx_profile")
    labels = replace(
        exif_labels(lambda exif: exif.load(image.info.get("exif") or b"")),
        orientation=None,  # The decoder has applied the container's own.
        profile=image.info.get("icc_profile"),
        codes=(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None,
    )
    return _picture(pixels[None], 1 if pixels.shape[2] < 3 else 3, labels)


def _read_tiff(path: Path) -> Picture:
    import tifffile

    kinds: Any = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file, path.open("rb") as raw:
        page = file.pages.first
        check_pixels(page.imagelength * page.imagewidth)
        if _ends_early(file):
            raise InputError("the file is cut short: some of its pages are missing.")
        # JPEG's decoder gives RGB.
        is_ycbcr = page.photometric == kinds.YCBCR and page.compression not in _TIFF_JPEGS
        if page.photometric in (kinds.CIELAB, kinds.ICCLAB, kinds.ITULAB):
            raise InputError("it is in Lab colour. Save it as RGB.")
        if is_ycbcr and page.is_subsampled:
            raise InputError("it is in subsampled YCbCr. Save it as RGB.")
        # Pages written one at a time can each count as a series.
        series = [s for s in file.series if s.shape == file.series[0].shape]
        check_values((len(series), *series[0].shape), 3 * series[0].dtype.itemsize + 4)
        pixels, axes = np.stack([s.asarray() for s in series]), "_" + series[0].axes
        pixels = np.moveaxis(pixels, axes.index("S"), -1) if "S" in axes else pixels[..., None]
        pixels = pixels.reshape(-1, page.imagelength, page.imagewidth, pixels.shape[-1])
        colours = {kinds.RGB: 3, kinds.YCBCR: 3, kinds.PALETTE: 3, kinds.SEPARATED: 4}.get(
            page.photometric, 1
        )
        if page.photometric == kinds.PALETTE and page.colormap is not None:
            pixels = page.colormap.T[pixels[..., 0]]
        elif page.photometric == kinds.MINISWHITE and pixels.dtype.kind in "ub":
            pixels = ~pixels
        elif is_ycbcr:
            pixels[..., :3] = _from_ycbcr(pixels[..., :3], page.tags)
        if not any(page.extrasamples) and pixels.shape[-1] > colours:  # Bands, and not alpha.
            if colours == 1 or pixels.shape[-1] > 2 * colours:
                pixels, colours = np.moveaxis(pixels, -1, 1).reshape(-1, *pixels.shape[1:3], 1), 1
            pixels = pixels[..., :colours]
        labels = replace(
            exif_labels(lambda exif: exif.load_from_fp(raw)),
            orientation=page.tags.valueof("Orientation"),
            profile=page.iccprofile,
        )
        picture = _picture(pixels, colours, labels)
        # Other programs state a resolution too, but for printing.
        unit = _MILLIMETRES.get((file.imagej_metadata or {}).get("unit", ""))
        across, down = page.resolution
        return replace(picture, spacing=(unit / down, unit / across)) if unit else picture


def _from_ycbcr(pixels: NDArray[Any], tags: Any) -> NDArray[Any]:
    """Section 21 of TIFF 6.0. Its tags hold fractions."""

    def fractions(name: str) -> NDArray[Any] | None:
        values = tags.valueof(name)
        return None if values is None else np.divide(values[::2], values[1::2])

    top = np.iinfo(pixels.dtype).max
    weights, ranges = fractions("YCbCrCoefficients"), fractions("ReferenceBlackWhite")
    red, green, blue = (0.299, 0.587, 0.114) if weights is None else weights
    ranges = np.array([0, top, top // 2 + 1, top, top // 2 + 1, top]) if ranges is None else ranges
    gains = np.array([top, top // 2, top // 2]) / (ranges[1::2] - ranges[::2])
    luma = np.array([red, green, blue])
    to_ycbcr = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
    matrix = (np.linalg.inv(to_ycbcr) * gains).T.astype(np.float32)
    return np.rint((pixels - ranges[::2].astype(np.float32)) @ matrix).clip(0, top)


def _ends_early(file: Any) -> bool:
    """tifffile only logs this, and goes on with the pages that it found."""
    file.filehandle.seek(file.pages.next_page_offset)
    promised = (file.imagej_metadata or {}).get("images", 1) * file.pages.first.size
    return any(file.filehandle.read(file.tiff.offsetsize)) or file.series[0].size < promised


def _picture(pixels: NDArray[Any], colours: int, labels: Labels) -> Picture:
    transpose, down, across = _UPRIGHT.get(labels.orientation, (0, 1, 1))
    pixels = (pixels.swapaxes(1, 2) if transpose else pixels)[:, ::down, ::across]
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    alpha = pixels[..., colours : colours + 1] if pixels.shape[-1] > colours else None
    return Picture(pixels[..., :colours], alpha, labels)
