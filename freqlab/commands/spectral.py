"""freqlab spectral"""

from argparse import Namespace

from freqlab.commands.batch import run_batch
from freqlab.jobs import SpectralJob
from m3sr.files import OUTPUT_SUFFIXES, CubeOptions
from m3sr.files.dataset import scenes_under


def run(arguments: Namespace) -> int:
    a = arguments
    reading = CubeOptions(a.wavelengths, a.white, a.band_axis, a.variable, a.axes)
    job = SpectralJob(reading, arguments.method, arguments.checkpoint, arguments.device)
    return run_batch(arguments, job, OUTPUT_SUFFIXES, scenes_under)
