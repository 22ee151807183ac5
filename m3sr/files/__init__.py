"""Reading and writing photos and cubes. Each format's library is imported when it is needed."""

from m3sr.files.capture import Capture
from m3sr.files.cubes import CubeOptions, read_scene
from m3sr.files.curves import read_sensitivity, read_spectrum
from m3sr.files.photos import read_photo
from m3sr.files.write import OUTPUT_SUFFIXES, write_cube

__all__ = [
    "OUTPUT_SUFFIXES",
    "Capture",
    "CubeOptions",
    "read_photo",
    "read_scene",
    "read_sensitivity",
    "read_spectrum",
    "write_cube",
]
