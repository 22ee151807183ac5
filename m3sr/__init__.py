"""31 spectral bands from an RGB photo: M3SR, and the colorimetry and baseline around it."""

from lazy_loader import attach_stub

# The names are in __init__.pyi. They load on first use, so that `freqlab --help` needs no PyTorch.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
