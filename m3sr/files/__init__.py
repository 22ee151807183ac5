"""Reading and writing photos and cubes. Each format's library is imported when it is needed."""

from m3sr.files.cubes import CubeOptions, read_scene
from m3sr.files.photos import read_photo
from m3sr.files.write import OUTPUT_SUFFIXES, write_cube

__all__ = ["OUTPUT_SUFFIXES", "CubeOptions", "read_photo", "read_scene", "write_cube"]
