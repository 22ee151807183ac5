"""Full-size results as files, for the page's Export buttons and the HTTP API."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from freqcore.errors import InputError, explained
from freqlab.jobs import MriJob, Report, SpectralJob
from freqlab.server.sheet import Sheet
from freqlab.server.store import exports
from freqlab.server.workers import on_cores
from freqlab.tables import strict, write_csv
from freqlab.tabs import served

Job = MriJob | SpectralJob

_SERVER = os.getpid()
_WORTH_A_GPU_BYTES = 10**6
_GPU_SECONDS = 60
_LOOSE_FILES = 6  # More than this are zipped.


def run_job(job: Job, source: Path, output: Path) -> Report | str:
    """A message comes back as text, since ZeroGPU hides what its worker raises."""
    try:
        # OpenMP's threads do not survive a fork, and waiting for them would hang.
        return on_cores(partial(job, source, output), every=os.getpid() == _SERVER)
    except InputError as error:
        return str(error)


run_on_gpu: Callable[[Job, Path, Path], Report | str] = run_job
if served.ZERO_GPU:
    import spaces

    run_on_gpu = spaces.GPU(duration=_GPU_SECONDS)(run_job)


def export(
    job: Job, source: Path | str | None, format: str, suffixes: Collection[str], prefix: str = ""
) -> tuple[str, list[str], Report]:
    """The token that the files are kept under, their paths, and the job's report."""
    if not source:
        raise InputError("No file was sent.")
    if f".{format}" not in suffixes:
        raise InputError(f"The format must be one of {', '.join(s[1:] for s in suffixes)}.")
    source = Path(source)
    with explained(), exports.new() as (token, folder):
        output = (
            folder / f"{prefix}{'reconstruction' if isinstance(job, MriJob) else 'cube'}.{format}"
        )
        if isinstance(job, MriJob):
            job = replace(job, mask_output=folder / f"{prefix}mask.png")
        large = source.is_dir() or source.stat().st_size >= _WORTH_A_GPU_BYTES
        if large and getattr(job, "slice", None) is None:
            report = run_on_gpu(job, source, output)
        else:
            report = run_job(replace(job, device=str(served.device())), source, output)
        if isinstance(report, str):
            raise InputError(report)
        files = [Path(path) for path in report.pop("outputs")]
        if report["scores"]:
            files.append(folder / f"{prefix}scores.csv")
            write_csv(files[-1], [report["settings"] | row for row in report["scores"]])
        if len(files) > _LOOSE_FILES:
            archive = Path(shutil.make_archive(str(folder.with_name("freqlab")), "zip", folder))
            files = [archive.rename(folder / f"{prefix}{archive.name}")]
        for path in files:
            path.chmod(0o600)  # The API's copies keep this, in a folder that others may read.
    return token, [str(path) for path in files], strict(report)


def for_the_page(
    job: Job, what: str, source: Path, format: str, suffixes: Collection[str]
) -> Sheet:
    """An `export` named for its input and `what` it holds, to tell downloads apart."""
    name = (min(source.iterdir()) if source.is_dir() else source).name.removesuffix(".gz")
    prefix = re.sub(r"\W+", "-", f"{Path(name).stem[:40]}-{what}-").lstrip("-")
    token, files, _ = export(job, source, format, suffixes, prefix)
    return Sheet(data={"token": token, "names": [Path(path).name for path in files]})
