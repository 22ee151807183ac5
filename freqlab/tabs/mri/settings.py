"""The MRI tab's controls."""

from freqcore.subbands import FAMILIES
from freqlab.lessons.drawing import STROKES
from freqlab.server.settings import Settings, control, menu, slider
from freqlab.tabs.served import HIFI
from hifi import MASKS
from hifi.files import VolumeOptions

EXAMPLES = {  # The label and the file of each. assets/README.md credits them.
    "head": ("Head, sagittal", "mri/head.png"),
    "coronal": ("Brain, coronal", "mri/coronal.png"),
    "shoulder": ("Shoulder", "mri/shoulder.png"),
    "abdomen": ("Abdomen", "mri/abdomen.png"),
}
METHODS = {
    "zero-filled": "Zero-filled",
    "compressed-sensing": "Compressed sensing",
    "hifi-mamba": "HiFi-Mamba",
}
INSTANT, RIVAL, _ = METHODS

_LABELS = {name: label for name, (label, _) in EXAMPLES.items()}
_MASKS = {name: name.capitalize() for name in MASKS} | {
    "gaussian": "Gaussian 1-D",
    "partial-fourier": "Partial Fourier",
    "poisson": "Poisson-disc 2-D",
    "blank": "Centre only, to draw on",
}
_UNSAID, _OF_FILE = {"": "From the data"}, {"of": "acquisition"}
_DOMAINS = _UNSAID | {"kspace": "k-space", "image": "An image"}
_TOOLS = {"pan": "Pans", "draw": "Draws samples", "erase": "Erases samples"}


class AcquisitionSettings(Settings):
    acquisition: str = menu("Acquisition", _LABELS, uploads=True, formerly="scan")
    slice: int = slider("Slice", 0, 0, 10**6, 1, **_OF_FILE)
    variable: str | None = control("text", "Variable", hint="the only one", **_OF_FILE)
    domain: str | None = menu("Domain", _DOMAINS, **_OF_FILE)
    stack: str | None = menu("Stack", _UNSAID | {"coils": "Coils", "slices": "Slices"}, **_OF_FILE)
    mask: str = menu("Mask", _MASKS, uploads=True)
    acceleration: float = slider("Acceleration", 4, 1, 16, 0.5, unit="×")
    centre: float | None = control("number", "Centre fraction", low=0, high=1, hint="0.32 / R")
    seed: int = control("number", "Seed", 0, low=0, high=2**31, step=1)
    noise: float = slider("Noise", 0, 0, 0.1, 0.005)
    phase: float = slider("Smooth phase", 0, 0, 3, 0.25, unit=" rad")
    strokes: str = control("hidden", "The drawing", "", pattern=STROKES)

    @property
    def reading(self) -> VolumeOptions:
        return VolumeOptions(self.variable, self.domain, self.stack)


class SubbandSettings(AcquisitionSettings):
    subbands_of: str = menu("Of", {"reference": "Reference"} | METHODS, HIFI)
    subbands_show: str = menu("Show", {"image": "The image", "error": "Its error"})
    family: str = menu("Wavelet", FAMILIES)
    levels: int = slider("Levels", 1, 1, 3, 1)


class ExportSettings(AcquisitionSettings):
    mri_method: str = menu("Method", METHODS, HIFI)
    mri_extent: str = menu("Slices", {"all": "All", "slice": "This one"})
    mri_format: str = menu("Format", {"nii.gz": "NIfTI", "npy": "NumPy", "png": "16-bit PNG"})


class Brush(Settings):
    tool: str = menu("Dragging on k-space", _TOOLS)
    brush: int = slider("Brush radius", 4, 0, 20, 1, unit=" px")
