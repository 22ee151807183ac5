"""Reading and writing MR data. Each format's library is imported when it is needed."""

from hifi.files.options import VolumeOptions
from hifi.files.read import read_mask, read_volume
from hifi.files.write import OUTPUT_SUFFIXES, write_mask, write_volume

__all__ = [
    "OUTPUT_SUFFIXES",
    "VolumeOptions",
    "read_mask",
    "read_volume",
    "write_mask",
    "write_volume",
]
