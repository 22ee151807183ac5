"""Full-size results as files, for the page's Export buttons and the HTTP API."""

import re
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from freqcore.errors import InputError, explained
from freqcore.pacing import need
from freqlab.jobs import MriJob, Report
from freqlab.server import tasks
from freqlab.server.memory import MB
from freqlab.server.sheet import Sheet
from freqlab.server.store import exports
from freqlab.server.workers import in_turn
from freqlab.tables import strict, write_csv
from freqlab.tabs import served, zerogpu
from freqlab.tabs.zerogpu import Job

MOST_SECONDS, MOST_BYTES = 600, 6 * 10**9

_LOOSE_FILES = 6  # More than this are zipped.


class Export(NamedTuple):
    token: str
    names: list[str]
    report: Report


def export(
    job: Job, source: Path | str | None, format: str, suffixes: Collection[str], prefix: str = "",
    data: Any = None,
) -> Export:  # fmt: skip
    """`data` is what the job would read from `source`, if that is at hand."""
    if not source:
        raise InputError("No file was sent.")
    if f".{format}" not in suffixes:
        raise InputError(f"The format must be one of {', '.join(s[1:] for s in suffixes)}.")
    if task := tasks.current():
        task.limit = MOST_SECONDS
    job, unread = replace(job, device=str(served.device())), data is None
    with explained():
        data = job.read(Path(source)) if unread else data
        plan = job.plan(data)
        if plan.disk > MOST_BYTES:
            raise InputError(
                f"That export would take {plan.disk / 1e9:.1f} GB, and this server's limit is "
                f"{MOST_BYTES / 1e9:g} GB. Export less, or run FreqLab on your own machine."
            )
        need(memory := plan.memory + unread * plan.input)
        with exports.new(plan.disk) as folder:
            output = folder / f"{prefix}cube.{format}"
            if isinstance(job, MriJob):
                output = folder / f"{prefix}reconstruction.{format}"
                job = replace(job, mask_output=folder / f"{prefix}mask.png")
            report = zerogpu.run(job, data, output, plan.seconds) or in_turn(
                lambda: job.run(data, output), megabytes=memory / MB, seconds=plan.seconds
            )
            files = _gathered(report, folder, prefix)
            return Export(exports.keep(folder), [path.name for path in files], strict(report))


def _gathered(report: Report, folder: Path, prefix: str) -> list[Path]:
    files = [Path(path) for path in report.pop("outputs")]
    if report["scores"]:
        files.append(folder / f"{prefix}scores.csv")
        write_csv(files[-1], [report["settings"] | row for row in report["scores"]])
    if len(files) > _LOOSE_FILES:
        archive = Path(shutil.make_archive(str(folder.with_name("freqlab")), "zip", folder))
        for path in files:
            path.unlink()
        files = [archive.rename(folder / f"{prefix}{archive.name}")]
    return files


def for_the_page(
    job: Job, what: str, source: Path, format: str, suffixes: Collection[str], data: Any = None
) -> Sheet:
    """An `export` named for its input and `what` it holds, to tell downloads apart."""
    token, names, _ = export(job, source, format, suffixes, prefix_for(source, what), data)
    return Sheet(data={"token": token, "names": names})


def prefix_for(source: Path, what: str) -> str:
    name = served.file_name(source).removesuffix(".gz")
    return re.sub(r"\W+", "-", f"{Path(name).stem[:40]}-{what}-").lstrip("-")
