"""How a picture was taken: from what its file and its user say, to a `Camera`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.record import Record
from m3sr import calibration
from m3sr.adaptation import row_blocks
from m3sr.files.curves import read_sensitivity, read_spectrum
from m3sr.physics.camera import Camera
from m3sr.physics.colorimetry import D65, decode_srgb
from m3sr.physics.illuminants import ILLUMINANTS, illuminant, of_temperature
from m3sr.physics.photography import photograph
from m3sr.physics.sensors import sensitivity
from m3sr.scene import Scene, Sensor


@dataclass(frozen=True)
class Capture:
    """What a photo's file may leave unsaid. A true cube is photographed this way.

    Text is a name and never a file's, so that it may come from anyone.
    """

    camera: str | Path | None = None  # One of `SENSORS`, or a file of sensitivities.
    light: str | float | Path | None = None  # One of `ILLUMINANTS`, kelvins, or a file.
    linear: bool = False  # The picture's values are proportional to light.
    patch: tuple[int, ...] | None = None  # x, y, width and height of something white or grey.
    patch_reflectance: float = calibration.PAPER_WHITE
    chart: tuple[float, ...] | None = None  # x and y of a ColorChecker's four corners.

    def __post_init__(self) -> None:
        if self.patch and len(self.patch) != 4:
            raise InputError("A grey patch is four numbers: x, y, width and height.")
        if self.patch and self.chart:
            raise InputError("Give a grey patch or a chart. A chart has greys of its own.")

    def sensitivity(self) -> NDArray[np.float64] | None:
        if isinstance(self.camera, Path):
            return read_sensitivity(self.camera)
        return sensitivity(self.camera.lower()) if self.camera else None

    def power(self) -> NDArray[np.float64] | None:
        if isinstance(self.light, Path):
            return read_spectrum(self.light)
        if self.light is None:
            return None
        text = str(self.light).upper().strip()
        if text in ILLUMINANTS:
            return illuminant(text)
        if not (number := text.removesuffix("K").strip()).replace(".", "", 1).isdecimal():
            raise InputError(
                f"Unknown light. Give a file, kelvins, or one of {', '.join(ILLUMINANTS)}."
            )
        return of_temperature(float(number))

    def described(self) -> Record:
        """For an export's settings, which name no file."""
        given = {k: x for k, x in vars(self).items() if x and (self.patch or "patch" not in k)}
        return {k: "from a file" if isinstance(x, Path) else x for k, x in given.items()}

    def of(self, scene: Scene) -> Scene:
        """`scene` as it was read, with its camera. Plain sRGB in daylight needs none."""
        measured, light, sensor = self.sensitivity(), self.power(), scene.sensor
        stated = measured is not None or light is not None
        is_linear = bool(sensor or self.linear) and scene.cube is None
        if not (stated or is_linear or self.patch or self.chart):
            return scene
        if measured is not None and not is_linear and scene.cube is None:
            raise InputError(
                "A camera's sensitivities describe its linear values, and a finished photo has "
                "been through a colour matrix and a tone curve. Give the RAW file, leave the "
                "camera out or, if these values are linear, set the linear option."
            )
        notes, rgb = list(scene.notes), scene.rgb
        if scene.cube is not None and stated:
            rgb = photograph(scene.cube, _camera(measured, light, None))
            notes = [note for note in notes if "rendered from" not in note]
            notes.append("The photo is simulated from the cube: linear, 12 bits, with no noise.")
        elif not is_linear:
            rgb = np.empty_like(rgb)
            for rows, block in row_blocks(scene.rgb):
                rgb[rows] = decode_srgb(torch.from_numpy(block)).numpy()

        grey = calibration.patch_colour(rgb, *self.patch) if self.patch else None
        neutral = sensor.neutral if sensor and grey is None else grey
        if measured is not None and light is None and neutral is not None:
            kelvins = calibration.temperature_of(neutral, measured)
            camera = calibration.balanced(Camera(measured, of_temperature(kelvins)), neutral, 1)
            source = "the patch" if self.patch else "the file's white balance"
            notes.append(f"No light was given. Going by {source}, it was taken as {kelvins} K.")
        else:
            camera = _camera(measured, light, sensor, lenient=bool(self.chart))
            if measured is not None and light is None:
                notes.append("No light was given, so daylight (D65) was assumed.")
        if measured is None and scene.cube is None:
            notes.append(_MATRIX_NOTE if sensor else _SRGB_NOTE)

        if self.chart:
            fit = calibration.fit_chart(rgb, self.chart, camera)
            camera, errors = fit.camera, fit.errors
            notes.append(
                f"The camera was fitted to {len(errors)} patches of the chart. Left out of the "
                f"fit in turn, they miss by ΔE2000 {errors.mean():.2f} on average, and "
                f"{errors.max():.2f} at worst."
            )
        elif grey is not None:
            camera = calibration.balanced(camera, grey, self.patch_reflectance)
            notes.append(
                f"The patch was taken as a flat reflectance of {self.patch_reflectance:g}."
            )
        elif is_linear:
            notes.append("Full scale was taken as white. A grey patch would set the exposure.")
        return replace(scene, rgb=rgb, notes=tuple(notes), camera=camera)


_MATRIX_NOTE = (
    "No measured sensitivities were given, so the file's own colour matrix and white balance "
    "stand in for them."
)
_SRGB_NOTE = "No camera was given, so the values were taken as white-balanced sRGB."


def _camera(
    measured: NDArray[np.float64] | None,
    light: NDArray[np.float64] | None,
    sensor: Sensor | None,
    lenient: bool = False,
) -> Camera:
    light = D65 if light is None else light
    if measured is not None:
        return Camera(measured, light)
    if sensor is None or (sensor.from_srgb is None and lenient):
        return Camera.srgb(light)
    if sensor.from_srgb is None:
        raise InputError(
            "This RAW file has no colour matrix, and LibRaw knows none for its camera. "
            "Give the camera's sensitivities, or a chart's corners."
        )
    return Camera.srgb(light).mixed(sensor.from_srgb * sensor.neutral)
