"""The Spectral tab's controls."""

from freqcore.subbands import FAMILIES
from freqlab.cli import numbers
from freqlab.server.settings import Settings, control, menu, slider, switch
from freqlab.tabs.served import SPECTRAL
from m3sr import WAVELENGTHS
from m3sr.files import CubeOptions
from m3sr.physics.illuminants import ILLUMINANTS

EXAMPLES = {  # The label and the file of each. assets/README.md credits them.
    "coffee": ("Coffee (photo)", "photos/coffee.png"),
    "astronaut": ("Astronaut (photo)", "photos/astronaut.png"),
    "cat": ("Cat (photo)", "photos/chelsea.png"),
    "marbles": ("Marbles (known spectra)", "scenes/marbles.npz"),
    "chart": ("Colour chart (known spectra)", "scenes/chart.npz"),
}

_NUMBERS = r"^[ ,]*(\d+(\.\d+)?([ ,]+|$))*$"
_PINS = r"^(\d+\.\d+\.\d+\.\d+_?){0,16}$"  # Each is x, y, width and height in the photo.
_AXES = {"": "From the shape", "0": "First", "1": "Second", "2": "Last"}
_FORMATS = {"hdr": "ENVI", "mat": "MATLAB, as NTIRE", "tif": "TIFF", "npy": "NumPy"}
_FIRST, _SECOND, *_, _LAST = WAVELENGTHS.tolist()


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

    @property
    def reading(self) -> CubeOptions:
        wavelengths = numbers(self.wavelengths) or None
        return CubeOptions(
            wavelengths, self.white, self.band_axis, self.cube_variable, self.cube_axes
        )


class PinSettings(SceneSettings):
    pins: str = control("hidden", "Pins", "", pattern=_PINS, of="scene")


class LightSettings(SceneSettings):
    light: str = menu("Light", ILLUMINANTS)
    balance: bool = switch("White-balance for this light")


class BandSettings(SceneSettings):
    band: int = slider("Band", 550, _FIRST, _LAST, _SECOND - _FIRST, unit=" nm")
    band_of: str = menu("Of", {name: f"The {name}" for name in ("estimate", "truth", "error")})
    band_family: str = menu("Wavelet", FAMILIES)
    band_levels: int = slider("Levels", 1, 1, 3, 1)


class ExportSettings(SceneSettings):
    spectral_method: str = menu("Method", SPECTRAL.labels)
    spectral_format: str = menu("Format", _FORMATS)
