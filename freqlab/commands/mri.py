"""freqlab mri"""

from argparse import Namespace
from functools import partial
from pathlib import Path

from freqcore import InputError
from freqlab.commands.batch import run_batch
from freqlab.commands.compare import Bench
from freqlab.jobs import MriJob
from hifi import MASKS
from hifi.acquisition import Sampling
from hifi.files import OUTPUT_SUFFIXES, VolumeOptions, read_mask
from hifi.files.dataset import volumes_under


def run(arguments: Namespace) -> int:
    a = arguments
    mask_file = None if a.mask in MASKS else Path(a.mask)
    if mask_file and not mask_file.exists():
        raise InputError(f"The mask {a.mask!r} is no file, and none of {', '.join(MASKS)}.")
    if a.save_mask and (
        a.save_mask.suffix.lower() not in (".npy", ".png")
        or not a.output.name.lower().endswith(OUTPUT_SUFFIXES)
    ):
        raise InputError(
            "--save-mask needs a name that ends in .npy or .png, and a single output file."
        )
    mask = read_mask(mask_file) if mask_file else a.mask
    sampling = Sampling(mask, a.acceleration, a.centre_fraction, a.seed, a.noise, a.phase, a.coils)
    reading = VolumeOptions(a.variable, a.domain, a.stack, a.axes, a.shift)
    bench = Bench.of(a)
    job = MriJob(sampling, reading, bench.method, None, a.device, a.slice, a.save_mask, a.part)
    work, inputs = partial(bench.images, job), [mask_file, *bench.inputs]
    return run_batch(a, work, OUTPUT_SUFFIXES, volumes_under, inputs, [a.save_mask])
