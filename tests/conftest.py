import os

import numpy as np
import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this when it is first imported.

from freqcore.bundled import bundled
from hifi.files import read_volume
from hifi.physics.simulation import unit_range
from m3sr.files import read_photo, read_scene

ASSETS = bundled("assets")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def head():
    """A real slice in [0, 1], 256×256, that the shipped weights were not trained on."""
    return unit_range(read_volume(ASSETS / "mri/head.png").data[0, 0])


@pytest.fixture(scope="session")
def slices(head):
    """Three different small slices, (3, 40, 48), as whole numbers."""
    return np.stack([np.rint(1000 * head[top : top + 160 : 4, 30:222:4]) for top in (40, 60, 80)])


@pytest.fixture(scope="session")
def photo():
    """uint8 sRGB, (50, 75, 3)."""
    return np.rint(255 * read_photo(ASSETS / "photos/coffee.png")[::8, ::8]).astype(np.uint8)


@pytest.fixture(scope="session")
def cube():
    """Measured reflectances, (52, 77, 31)."""
    return np.ascontiguousarray(read_scene(ASSETS / "scenes/marbles.npz").cube[::5, ::5])


def in_every_split(folder, name, **arrays):
    for split in ("train", "val", "test"):
        (folder / split).mkdir(parents=True)
        np.savez(folder / split / name, **arrays)
    return folder


@pytest.fixture
def mri_data(tmp_path, slices):
    return in_every_split(tmp_path / "mri", "scan.npz", slices=slices)


@pytest.fixture
def spectral_data(tmp_path, cube):
    return in_every_split(tmp_path / "spectral", "marbles.npz", cube=cube)
