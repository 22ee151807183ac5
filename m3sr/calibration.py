"""Learning about the camera and the light from what is in the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from skimage.transform import estimate_transform

from freqcore import InputError
from m3sr.adaptation import to_srgb_matrix
from m3sr.metrics import colour_difference
from m3sr.physics.camera import Camera, response_to
from m3sr.physics.colorimetry import WAVELENGTHS, encode_srgb
from m3sr.physics.illuminants import KELVINS, of_temperature
from m3sr.physics.materials import CHART

Array = NDArray[np.floating]

PAPER_WHITE = 0.9

_ROWS, _COLUMNS = 4, 6
_DARKEST_PATCH = 1e-3  # Of full scale. Below it, noise would set the colour.
_WORST_FIT, _FEWEST_PATCHES = 8, 18
_SMOOTHNESS, _RIDGE = 30, 0.1  # In nm; and how firmly a fit is held to the camera it starts from.


def patch_colour(linear: Array, x: int, y: int, width: int, height: int) -> Array:
    """The mean of a region, (3,), which must be fit to measure the light by."""
    if not (0 <= x < linear.shape[1] and 0 <= y < linear.shape[0] and min(width, height) > 0):
        raise InputError(
            f"The grey patch at x = {x}, y = {y} lies outside the picture, "
            f"which is {linear.shape[1]} wide and {linear.shape[0]} high."
        )
    pixels = linear[y : y + height, x : x + width].reshape(-1, 3)
    if _is_clipped(pixels):
        raise InputError("The grey patch is overexposed. Choose a darker one.")
    if (colour := pixels.mean(0, dtype=float)).min() < _DARKEST_PATCH:
        raise InputError("The grey patch is all but black in a channel. Choose a lighter one.")
    return colour


def balanced(camera: Camera, colour: ArrayLike, reflectance: float = PAPER_WHITE) -> Camera:
    """`camera`, with each channel scaled so that a grey of this reflectance gives `colour`."""
    if not 0 < reflectance <= 1:
        raise InputError(f"A patch's reflectance is above 0 and at most 1, not {reflectance:g}.")
    return camera.mixed(np.diag(np.divide(colour, reflectance * camera.white)))


def temperature_of(grey: ArrayLike, sensitivity: Array) -> int:
    """The colour temperature under which these sensitivities best give a grey this colour."""
    kelvins = np.geomspace(*KELVINS, 200).round(-1)
    whites = np.array([*map(of_temperature, kelvins)]) @ sensitivity
    return int(kelvins[np.log(whites.clip(1e-30) / grey).var(1).argmin()])


def fitted(camera: Camera, spectra: Array, linear: Array) -> Camera:
    """The camera that takes (n, 31) to (n, 3): a mix of `camera`'s channels, smoothly adjusted."""
    seen = response_to(spectra, camera)
    mixed = camera.mixed(np.linalg.lstsq(seen, linear)[0])
    # A Gaussian process on the sensitivity, so the light's own lines stay as they are.
    power = camera.light / camera.light.mean()
    kernel = np.exp(-0.5 * ((WAVELENGTHS[:, None] - WAVELENGTHS) / _SMOOTHNESS) ** 2)
    lit = spectra * power
    moments = kernel @ lit.T
    left = linear - response_to(spectra, mixed)
    change = np.linalg.solve(moments @ lit + _RIDGE * np.eye(len(kernel)), moments @ left)
    sensitivity = mixed.response.numpy() / power.clip(1e-9)[:, None] + change
    return Camera(sensitivity, power, (power @ sensitivity).max())


@dataclass(frozen=True)
class ChartFit:
    camera: Camera
    errors: Array  # ΔE2000 of each usable patch, from a fit that left that patch out.
    centres: Array  # Of the 24 patches, as x and y.


def fit_chart(linear: Array, corners: Sequence[float], camera: Camera) -> ChartFit:
    """Fit the camera and its exposure to a 24-patch ColorChecker, starting from `camera`.

    Args:
        linear: The picture, (H, W, 3).
        corners: x and y of the chart's four corners, or of its corner patches, in any order.
    """
    points = np.reshape(corners, (-1, 2)) if len(corners) == 8 else None
    if points is None or not ((points >= 0) & (points <= linear.shape[1::-1])).all():
        raise InputError("A chart needs x and y of its four corners, all inside the picture.")
    expected = response_to(CHART, camera)

    def misfit(places: Array) -> float:
        """What no mix of channels explains, and how uneven the patches are."""
        pixels = _sampled(linear, places)
        colours = np.median(pixels, axis=1)
        fit = expected @ np.linalg.lstsq(expected, colours)[0]
        return float(np.abs(pixels - fit[:, None]).mean() / (colours.std(0).mean() + 1e-9))

    places = min(_layouts(points), key=misfit)
    pixels = _sampled(linear, places)
    usable = ~np.array([*map(_is_clipped, pixels)])
    if usable.sum() < _FEWEST_PATCHES:
        raise InputError(f"{(~usable).sum()} of the chart's patches are overexposed.")
    spectra, colours = CHART[usable], np.median(pixels, axis=1)[usable]
    nothing = InputError("No 24-patch ColorChecker fits those corners. Check them, and for glare.")
    if np.linalg.matrix_rank(colours, rtol=1e-3) < 3:
        raise nothing
    whole = fitted(camera, spectra, colours)
    others = ~np.eye(len(spectra), dtype=bool)
    left_out = [response_to(spectra[~k], fitted(camera, spectra[k], colours[k]))[0] for k in others]
    matrix = to_srgb_matrix(whole)
    shown = (encode_srgb(torch.tensor(np.array(x)).float() @ matrix) for x in (left_out, colours))
    errors = colour_difference(*(x.numpy() for x in shown))
    if not errors.mean() < _WORST_FIT:
        raise nothing
    return ChartFit(whole, errors, places.mean(1))


def _layouts(points: Array) -> Iterator[Array]:
    """Points within each patch, (24, 49, 2), for each way that a chart could lie on the corners."""
    offsets = points - points.mean(0)
    around = points[np.arctan2(offsets[:, 1], offsets[:, 0]).argsort()]
    sides = np.roll(around, -1, axis=0) - around
    following = np.roll(sides, -1, axis=0)
    if (sides[:, 0] * following[:, 1] - sides[:, 1] * following[:, 0]).min() < _ROWS * _COLUMNS:
        raise InputError("The chart's corners must enclose it: four points, well apart.")
    centres = np.mgrid[:_ROWS, :_COLUMNS].reshape(2, -1).T[:, ::-1]
    grid = centres[:, None] + np.mgrid[-3:4, -3:4].reshape(2, -1).T / 15
    for margin in (0, 0.45, 0.75):  # The corner patches' centres, their edges, or the card's.
        left, right, bottom = -margin, _COLUMNS - 1 + margin, _ROWS - 1 + margin
        frame = np.array([(left, left), (right, left), (right, bottom), (left, bottom)])
        for order in (around, around[::-1]):
            for turn in range(4):
                mapping = estimate_transform("projective", frame, np.roll(order, turn, axis=0))
                yield mapping(grid.reshape(-1, 2)).reshape(grid.shape)


def _sampled(linear: Array, places: Array) -> Array:
    x, y = np.moveaxis(places.astype(int).clip(0, np.subtract(linear.shape[1::-1], 1)), -1, 0)
    return linear[y, x].astype(float)


def _is_clipped(pixels: Array) -> bool:
    return bool((pixels == 1).any(-1).mean() > 0.1)
