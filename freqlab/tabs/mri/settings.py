"""The MRI tab's controls."""

from freqcore.subbands import FAMILIES
from freqlab.jobs import PARTS
from freqlab.lessons.drawing import STROKES
from freqlab.server.settings import Settings, control, menu, slider
from freqlab.tabs import bench
from freqlab.tabs.served import MRI
from hifi import MASKS
from hifi.acquisition import MOST_SIMULATED_COILS
from hifi.files.options import AXES, Domain, Shift, Stack, VolumeOptions

EXAMPLES = {  # The label and the file of each. assets/README.md credits them.
    "head": ("Head, sagittal", "mri/head.png"),
    "coronal": ("Brain, coronal", "mri/coronal.png"),
    "shoulder": ("Shoulder", "mri/shoulder.png"),
    "abdomen": ("Abdomen", "mri/abdomen.png"),
}
RIVALS = {k: label for k, label in MRI.labels.items() if k not in (MRI.default, MRI.baseline)}
COILS_SHOWN = 8  # At a time.

_LABELS = {name: label for name, (label, _) in EXAMPLES.items()}
_MASKS = {name: name.capitalize() for name in MASKS} | {
    "gaussian": "Gaussian 1-D",
    "partial-fourier": "Partial Fourier",
    "poisson": "Poisson-disc 2-D",
    "blank": "Centre, to draw on",
}
_UNSAID, _OF_FILE = {"": "From the data"}, {"of": "acquisition"}
_SHIFTS = _UNSAID | {
    "none": "None",
    "kspace": "Of k-space",
    "image": "Of the image",
    "both": "Both",
}
_DOMAINS = _UNSAID | {"kspace": "k-space", "image": "An image"}
_ARRAYS = (2**n for n in range(1, MOST_SIMULATED_COILS.bit_length()))
_COILS = {"1": "As in the data"} | {str(count): f"{count}, simulated" for count in _ARRAYS}


class AcquisitionSettings(Settings):
    acquisition: str = menu("Acquisition", _LABELS, uploads=True, formerly="scan")
    slice: int = slider("Slice", 0, 0, 10**6, 1, **_OF_FILE)
    variable: str | None = control("text", "Variable", hint="the only one", **_OF_FILE)
    domain: Domain | None = menu("Domain", _DOMAINS, **_OF_FILE)
    stack: Stack | None = menu(
        "Stack", _UNSAID | {"coils": "Coils", "slices": "Slices"}, **_OF_FILE
    )
    axes: str | None = control("text", "Axes", hint=",".join(AXES), **_OF_FILE)
    shift: Shift | None = menu("Missing FFT shift", _SHIFTS, **_OF_FILE)
    mask: str = menu("Mask", _MASKS, uploads=True)
    acceleration: float = slider("Acceleration", 4, 1, 16, 0.5, unit="×")
    coils: int = menu("Coils", _COILS, 1)
    centre: float | None = control("number", "Centre fraction", low=0, high=1, hint="automatic")
    seed: int = control("number", "Seed", 0, low=0, high=2**31, step=1)
    noise: float = slider("Noise", 0, 0, 0.1, 0.005)
    phase: float = slider("Smooth phase", 0, 0, 3, 0.25, unit=" rad")
    strokes: str = control("hidden", "The drawing", "", pattern=STROKES)

    @property
    def reading(self) -> VolumeOptions:
        return VolumeOptions(self.variable, self.domain, self.stack, self.axes, self.shift)


class ComparisonSettings(AcquisitionSettings):
    rival: str = menu("Compare with", RIVALS, next(iter(MRI.hosts), ""))


class SideSettings(AcquisitionSettings):
    mri_1: str = bench.place(MRI, 1)
    mri_2: str = bench.place(MRI, 2)
    mri_3: str = bench.place(MRI, 3)
    mri_4: str = bench.place(MRI, 4)
    mri_result: str = bench.upload_menu("acquisition")


class FigureSettings(SideSettings):
    mri_figure: str = bench.format_menu()
    mri_side_view: str = control("hidden", "The zoom", "")


class CoilSettings(AcquisitionSettings):
    coil_part: str = menu("Show", {"magnitude": "Magnitude", "phase": "Phase"})
    first_coil: int = slider("From coil", 1, 1, 10**6, COILS_SHOWN)


class SubbandSettings(AcquisitionSettings):
    subbands_of: str = menu("Of", {"reference": "Reference"} | MRI.labels, MRI.default)
    subbands_show: str = menu("Show", {"image": "The image", "error": "Its error"})
    family: str = menu("Wavelet", FAMILIES)
    levels: int = slider("Levels", 1, 1, 3, 1)


class ExportSettings(AcquisitionSettings):
    mri_method: str = menu("Method", MRI.labels)
    mri_part: str = menu("Values", {name: name.capitalize() for name in PARTS})
    mri_extent: str = menu("Slices", {"all": "All", "slice": "This one"})
    mri_format: str = menu("Format", {"nii.gz": "NIfTI", "npy": "NumPy", "png": "16-bit PNG"})


class Brush(Settings):
    tool: str = control("hidden", "Dragging on k-space", "pan")
    brush: int = slider("Brush radius", 4, 0, 20, 1, unit=" px")
