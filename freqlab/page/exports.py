"""Full-size results as files: the page's Export buttons, and the HTTP API."""

import html
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr
from gradio.processing_utils import save_file_to_cache
from gradio.utils import get_upload_folder
from pydantic import ValidationError

import hifi.files
import m3sr.files
from freqcore import InputError
from freqlab.jobs import MriJob, Report, SpectralJob
from freqlab.page import served
from freqlab.page.examples import SCANS, SCENES, source_path
from freqlab.page.photos import SceneSettings
from freqlab.page.routes import explain
from freqlab.page.scans import ScanSettings, sampling_of, volume_of
from freqlab.page.workers import on_every_core, with_threads
from freqlab.tables import strict, write_csv
from hifi.acquisition import Sampling

Job = MriJob | SpectralJob

_SERVER = os.getpid()
_WORTH_A_GPU_BYTES = 10**6
_GPU_SECONDS = 60
_EXPORT_PIXELS = 16e6  # A 2 GB cube.
_LOOSE_FILES = 6  # More than this are zipped.


def run_job(job: Job, source: Path, output: Path) -> Report | str:
    """A message comes back as text, since ZeroGPU hides what its worker raises."""
    work = partial(job, source, output)
    try:
        # OpenMP's threads do not survive a fork, and waiting for them would hang.
        return on_every_core(work) if os.getpid() == _SERVER else with_threads(1, work)
    except InputError as error:
        return str(error)


run_on_gpu: Callable[[Job, Path, Path], Report | str] = run_job
if served.ZERO_GPU:
    import spaces

    run_on_gpu = spaces.GPU(duration=_GPU_SECONDS)(run_job)


def mri(
    file: str,
    mask: str = "equispaced",
    acceleration: float = 4,
    method: str = "hifi-mamba",
    format: str = "npy",
) -> tuple[list[str], Report]:
    """Undersample an MR file, unless it already is, and reconstruct every slice."""
    with _readable_errors():
        job = MriJob(
            Sampling(mask, float(acceleration or 0)),
            method=method,
            checkpoint=served.checkpoints.get(method),
        )
        return _export(job, Path(file or ""), format)


def spectral(file: str, method: str = "m3sr", format: str = "npy") -> tuple[list[str], Report]:
    """Estimate 31 bands from a photo, or from a true cube's rendering, with scores."""
    with _readable_errors():
        return _export(
            SpectralJob(method=method, checkpoint=served.checkpoints.get(method)),
            Path(file or ""),
            format,
        )


def export_mri(event: gr.EventData) -> gr.File:
    with _readable_errors():
        settings, method = ScanSettings.model_validate(event._data), str(event.mri_method)
        volume, sampling = volume_of(settings), sampling_of(settings)
        only = min(settings.slice, len(volume) - 1) if event.mri_extent == "slice" else None
        job = MriJob(sampling, settings.reading, method, served.checkpoints.get(method), slice=only)
        return gr.File(
            _export(job, source_path(settings.scan, SCANS), event.mri_format)[0], visible=True
        )


def export_spectral(event: gr.EventData) -> gr.File:
    with _readable_errors():
        settings, method = SceneSettings.model_validate(event._data), str(event.spectral_method)
        job = SpectralJob(settings.reading, method, served.checkpoints.get(method))
        return gr.File(
            _export(job, source_path(settings.scene, SCENES), event.spectral_format)[0],
            visible=True,
        )


def _export(job: Job, source: Path, format: Any) -> tuple[list[str], Report]:
    if source == Path():
        raise InputError("No file was sent.")
    suffixes = hifi.files.OUTPUT_SUFFIXES if isinstance(job, MriJob) else m3sr.files.OUTPUT_SUFFIXES
    if f".{format}" not in suffixes:
        raise InputError(f"The format must be one of {', '.join(s[1:] for s in suffixes)}.")
    with TemporaryDirectory(prefix="freqlab-export-") as temporary:
        folder = Path(temporary, "freqlab")
        output = folder / f"{'reconstruction' if isinstance(job, MriJob) else 'cube'}.{format}"
        if isinstance(job, MriJob):
            job = replace(job, mask_output=folder / "mask.png")
        else:
            job = replace(job, max_pixels=_EXPORT_PIXELS)
        large = source.is_dir() or source.stat().st_size >= _WORTH_A_GPU_BYTES
        if large and getattr(job, "slice", None) is None:
            report = run_on_gpu(job, source, output)
        else:
            report = run_job(replace(job, device=str(served.device())), source, output)
        if isinstance(report, str):
            raise InputError(report)
        files = [Path(path) for path in report.pop("outputs")]
        if report["scores"]:
            files.append(folder / "scores.csv")
            write_csv(files[-1], [report["settings"] | row for row in report["scores"]])
        if len(files) > _LOOSE_FILES:
            files = [Path(shutil.make_archive(str(folder), "zip", folder))]
        return [save_file_to_cache(path, get_upload_folder()) for path in files], strict(report)


@contextmanager
def _readable_errors() -> Iterator[None]:
    """Gradio shows an error's text as HTML, and it may quote a file's name."""
    try:
        yield
    except (InputError, ValidationError) as error:
        message = explain(error) if isinstance(error, ValidationError) else str(error)
        raise gr.Error(html.escape(message, quote=False), print_exception=False) from None
