"""The table of MRI methods. Menus, help, scores and exports are all made from it."""

from freqcore.bundled import shipped
from freqcore.errors import InputError
from freqcore.methods import Method, MethodTable

__all__ = ["METHODS", "InputError", "Method"]

_IN = "hifi.reconstruction:"

METHODS = MethodTable(
    Method("hifi-mamba", "HiFi-Mamba (ours)", _IN + "by_network", shipped("hifi-mamba")),
    Method("compressed-sensing", "Compressed sensing", _IN + "by_compressed_sensing"),
    Method(
        "hifi-mamba-p2",
        "HiFi-Mamba P2 (as published)",
        _IN + "by_network",
        shipped("hifi-mamba-p2"),
        caveat="P2 had under 0.2% of the paper's training, so this is no verdict on the paper.",
    ),
    Method("cg-sense", "CG-SENSE", _IN + "by_cg_sense", needs_coils=True),
    Method("grappa", "GRAPPA", _IN + "by_grappa", needs_coils=True),
    Method("zero-filled", "Zero-filled", _IN + "by_zero_filling"),
)
