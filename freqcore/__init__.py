"""What both networks need: the selective scan, wavelets, checkpoints and the training loop."""

from freqcore.errors import InputError
from freqcore.scan import directional_scan, selective_scan
from freqcore.wavelets import haar, inverse_haar

__all__ = ["InputError", "directional_scan", "haar", "inverse_haar", "selective_scan"]
