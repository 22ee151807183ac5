"""The inputs that come with FreqLab. assets/README.md credits them."""

from pathlib import Path

from freqcore import InputError
from freqcore.bundled import bundled
from freqlab.page.uploads import PREFIX, uploads

Examples = dict[str, tuple[str, str]]  # The label and the file for each name.

SCANS: Examples = {
    "head": ("Head, sagittal", "mri/head.png"),
    "coronal": ("Brain, coronal", "mri/coronal.png"),
    "shoulder": ("Shoulder", "mri/shoulder.png"),
    "abdomen": ("Abdomen", "mri/abdomen.png"),
}
SCENES: Examples = {
    "coffee": ("Coffee (photo)", "photos/coffee.png"),
    "astronaut": ("Astronaut (photo)", "photos/astronaut.png"),
    "cat": ("Cat (photo)", "photos/chelsea.png"),
    "marbles": ("Marbles (known spectra)", "scenes/marbles.npz"),
    "chart": ("Colour chart (known spectra)", "scenes/chart.npz"),
}


def source_path(name: str, examples: Examples) -> Path:
    """The file behind an example's name or an upload's token. Nothing else names a file."""
    if name.startswith(PREFIX):
        return uploads.path(name)
    if name not in examples:
        raise InputError(f"There is no such example. Choose from {', '.join(examples)}.")
    return bundled("assets") / examples[name][1]
