"""The Spectral tab's controls."""

from pathlib import Path
from typing import Any

from freqcore.subbands import FAMILIES
from freqlab.cli import numbers
from freqlab.lessons.preview import Box
from freqlab.server.settings import Settings, control, menu, slider, switch
from freqlab.server.store import is_upload, upload_path
from freqlab.tabs import bench
from freqlab.tabs.served import SPECTRAL
from m3sr import WAVELENGTHS
from m3sr.calibration import PAPER_WHITE
from m3sr.files import Capture, CubeOptions
from m3sr.physics.illuminants import ILLUMINANTS, KELVINS
from m3sr.physics.sensors import SENSORS

EXAMPLES = {  # The label and the file of each. assets/README.md credits them.
    "coffee": ("Coffee (photo)", "photos/coffee.png"),
    "astronaut": ("Astronaut (photo)", "photos/astronaut.png"),
    "cat": ("Cat (photo)", "photos/chelsea.png"),
    "marbles": ("Marbles (known spectra)", "scenes/marbles.npz"),
    "chart": ("Colour chart (known spectra)", "scenes/chart.npz"),
}

_NUMBERS = r"^[ ,]*(\d+(\.\d+)?([ ,]+|$))*$"
_PLACES = r"^[ ,]*(\d{1,6}(\.\d+)?([ ,]+|$)){0,8}$"
_PINS = r"^(\d+\.\d+\.\d+\.\d+_?){0,16}$"  # Each is x, y, width and height in the photo.
_AXES = {"": "From the shape", "0": "First", "1": "Second", "2": "Last"}
_FORMATS = {"hdr": "ENVI", "mat": "MATLAB, as NTIRE", "tif": "TIFF", "npy": "NumPy"}
_FIRST, _SECOND, *_, _LAST = WAVELENGTHS.tolist()
_UNSTATED = {"": "Not stated"}
_LAMPS = _UNSTATED | ILLUMINANTS | {"kelvins": "A colour temperature"}
_RIVALS = {
    name: SPECTRAL.labels[name] for name in reversed(SPECTRAL.labels) if name != SPECTRAL.default
}


def _wavelength(label: str, default: int) -> Any:
    return slider(label, default, _FIRST, _LAST, _SECOND - _FIRST, unit=" nm")


def _name_or_upload(choice: str | None) -> str | Path | None:
    return upload_path(choice) if choice and is_upload(choice) else choice


class SceneSettings(Settings):
    scene: str = menu("Scene", {name: each[0] for name, each in EXAMPLES.items()}, uploads=True)
    wavelengths: str = control(
        "text", "Wavelengths in nm", "", pattern=_NUMBERS, hint="first, last", of="scene"
    )
    white: float | None = control(
        "number", "Value of white", low=0, hint="from the file", of="scene"
    )
    band_axis: int | None = menu("Band axis", _AXES, of="scene")
    cube_axes: str | None = control("text", "Axes", hint="band,row,column", of="scene")
    cube_variable: str | None = control("text", "Variable", hint="the only one", of="scene")

    camera: str | None = menu("Camera", _UNSTATED | SENSORS, uploads=True, of="scene")
    lamp: str | None = menu("Light", _LAMPS, uploads=True, of="scene")
    kelvins: float = control("number", "Kelvins", 3200, low=KELVINS[0], high=KELVINS[1], of="scene")
    linear: bool = control("checkbox", "Linear values", False, of="scene")
    patch: str = control("hidden", "Grey patch", "", pattern=_PLACES, of="scene")
    grey: float = control("number", "Grey's reflectance", PAPER_WHITE, low=0.01, high=1, of="scene")
    chart: str = control("hidden", "Chart's corners", "", pattern=_PLACES, of="scene")

    @property
    def capture(self) -> Capture:
        light = self.kelvins if self.lamp == "kelvins" else _name_or_upload(self.lamp)
        patch, chart = tuple(map(round, numbers(self.patch))), numbers(self.chart)
        return Capture(
            _name_or_upload(self.camera),
            light,
            self.linear,
            patch or None,
            self.grey,
            chart or None,
        )

    @property
    def reading(self) -> CubeOptions:
        wavelengths = numbers(self.wavelengths) or None
        return CubeOptions(
            wavelengths, self.white, self.band_axis, self.cube_variable, self.cube_axes
        )


class PinSettings(SceneSettings):
    pins: str = control("hidden", "Pins", "", pattern=_PINS, of="scene")

    @property
    def places(self) -> list[Box]:
        return [Box(*map(int, pin.split("."))) for pin in self.pins.split("_") if pin]


class MapSettings(PinSettings):
    reference: str = menu("Angle to", {"pin": "The last pin"}, uploads=True)
    red: int = _wavelength("Red", 700)
    green: int = _wavelength("Green", 580)
    blue: int = _wavelength("Blue", 480)
    above: int = _wavelength("Ratio of", 650)
    below: int = _wavelength("To", 550)


class TruthSettings(SceneSettings):
    spectral_rival: str = menu("Compare with", _RIVALS)


class LightSettings(SceneSettings):
    light: str = menu("Relight with", ILLUMINANTS)
    balance: bool = switch("White-balance for this light")


class ShownBand(SceneSettings):
    band: int = _wavelength("Band", 550)


class BandSettings(ShownBand):
    band_of: str = menu("Of", {name: f"The {name}" for name in ("estimate", "truth", "error")})
    band_method: str = menu("Method", SPECTRAL.labels)
    band_family: str = menu("Wavelet", FAMILIES)
    band_levels: int = slider("Levels", 1, 1, 3, 1)


class SideSettings(PinSettings, ShownBand):
    spectral_1: str = bench.place(SPECTRAL, 1)
    spectral_2: str = bench.place(SPECTRAL, 2)
    spectral_3: str = bench.place(SPECTRAL, 3)
    spectral_4: str = bench.place(SPECTRAL, 4)
    spectral_result: str = bench.upload_menu("scene")


class FigureSettings(SideSettings):
    spectral_figure: str = bench.format_menu()
    spectral_side_view: str = control("hidden", "The zoom", "")


class ExportSettings(SceneSettings):
    spectral_method: str = menu("Method", SPECTRAL.labels)
    spectral_format: str = menu("Format", _FORMATS)
    quantity: str = menu("Values", {"reflectance": "Reflectance", "radiance": "Radiance"})
    error_bars: bool = switch("With the 90% interval")
