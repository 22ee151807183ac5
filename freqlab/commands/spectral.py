"""freqlab spectral"""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from freqlab.allocator import returning_freed_memory
from freqlab.commands.batch import run_batch
from freqlab.commands.compare import Bench
from freqlab.jobs import SpectralJob
from m3sr.files import OUTPUT_SUFFIXES, Capture, CubeOptions
from m3sr.files.dataset import scenes_under
from m3sr.files.write import bounds_beside
from m3sr.physics.illuminants import ILLUMINANTS
from m3sr.physics.sensors import SENSORS


def run(arguments: Namespace) -> int:
    a = arguments
    reading = CubeOptions(a.wavelengths, a.white, a.band_axis, a.variable, a.axes)
    capture = replace(
        capture_of(a),
        linear=a.linear,
        patch=a.patch and tuple(map(round, a.patch)),
        patch_reflectance=a.patch_reflectance,
        chart=a.chart,
    )
    bench = Bench.of(a)
    job = SpectralJob(
        reading,
        bench.method,
        None,
        a.device,
        capture=capture,
        radiance=a.radiance,
        interval=a.interval,
    )
    files = [x for x in (capture.camera, capture.light) if isinstance(x, Path)]
    beside = bounds_beside if a.interval else None
    work = partial(bench.cubes, job, a.band)
    with returning_freed_memory():
        return run_batch(
            a, work, OUTPUT_SUFFIXES, scenes_under, files + bench.inputs, beside=beside
        )


def capture_of(arguments: Namespace) -> Capture:
    """Of --camera and --light, which are checked now and not for each input."""
    capture = Capture(_name_or_file(arguments.camera), _name_or_file(arguments.light))
    capture.sensitivity(), capture.power()
    return capture


def _name_or_file(text: str | None) -> str | Path | None:
    if not text or text.lower() in SENSORS or text.upper() in ILLUMINANTS:
        return text
    return path if (path := Path(text)).is_file() or path.suffix[1:].isalpha() else text
