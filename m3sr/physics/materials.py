"""Measured reflectances that come with FreqLab, each (materials, 31)."""

from pathlib import Path

import numpy as np
import torch

_FOLDER = Path(__file__).parent

MATERIALS = torch.tensor(np.loadtxt(_FOLDER / "materials.csv", np.float32, delimiter=","))
CHART = np.loadtxt(_FOLDER / "chart.csv", delimiter=",")  # A ColorChecker, row by row.
