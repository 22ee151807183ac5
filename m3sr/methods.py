"""The table of spectral methods. Menus, help, scores and exports are all made from it."""

from freqcore.bundled import shipped
from freqcore.errors import InputError
from freqcore.methods import Method, MethodTable

__all__ = ["METHODS", "InputError", "Method"]

_NETWORK = "m3sr.reconstruction:by_network"

METHODS = MethodTable(
    Method("m3sr", "M3SR (ours)", _NETWORK, shipped("m3sr")),
    Method(
        "m3sr-paper", "M3SR (as published)", "m3sr.reconstruction:by_tiles", shipped("m3sr-paper")
    ),
    Method("wiener", "Wiener estimation", "m3sr.wiener:by_wiener"),
    Method("per-pixel", "Per-pixel network", _NETWORK, shipped("per-pixel")),
)
