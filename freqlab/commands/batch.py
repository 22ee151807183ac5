"""What `mri` and `spectral` share: many inputs, safe outputs, and going on past a bad file."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from tqdm import tqdm

from freqcore.errors import InputError, explained
from freqcore.files.arrays import ARRAY_SUFFIXES
from freqcore.files.folders import companion, files_under
from freqcore.files.pictures import PICTURE_SUFFIXES
from freqlab.jobs import Report
from freqlab.tables import as_json, cell, printable, write_csv
from hifi.files.write import numbered_like
from m3sr.files.containers import ENVI_DATA_SUFFIXES

_PAIRED_SUFFIXES = (".hdr", ".cfl", *ENVI_DATA_SUFFIXES)


def run_batch(
    arguments: Namespace,
    job: Callable[[Path, Path], Report],
    suffixes: tuple[str, ...],
    sources_under: Callable[[Path], list[Path]],
    other_inputs: Sequence[Path | None] = (),
    other_outputs: Sequence[Path | None] = (),
    beside: Callable[[Path], Sequence[Path]] | None = None,
) -> int:
    """`beside` names the further files that the job writes for an output."""
    plan = _plan(arguments, suffixes, sources_under)
    if arguments.figure and len(plan) > 1:
        raise InputError("--figure draws one input, and several were given.")
    outputs = {output for _, output in plan}
    if beside and (twice := outputs & {path for each in outputs for path in beside(each)}):
        raise InputError(f"Two results would be called {min(twice)}. Rename an input.")
    inputs = _identities([*(source for source, _ in plan), arguments.checkpoint, *other_inputs])
    extras = [path for path in (arguments.scores, arguments.figure, *other_outputs) if path]
    for path in extras:
        _refuse_to_replace(inputs, path)
    if len({path.resolve() for path in (*extras, arguments.output)}) <= len(extras):
        raise InputError("Each output needs a name of its own.")

    reports: list[Report] = []
    try:
        for source, output in tqdm(plan, unit="file", disable=len(plan) == 1):
            try:
                for path in (output, *(beside(output) if beside else ())):
                    _refuse_to_replace(inputs, path)
                # What someone's function prints is no result.
                with explained(source.name), redirect_stdout(sys.stderr):
                    reports.append({"input": str(source)} | job(source, output))
            except (InputError, OSError) as error:
                reports.append({"input": str(source), "error": str(error)})
                tqdm.write(printable(f"freqlab: {error}"), file=sys.stderr)
            else:
                if not arguments.json:
                    tqdm.write(_summary(reports[-1]))
                for fault in filter(None, (x.get("error") for x in _all(reports[-1]))):
                    tqdm.write(printable(f"freqlab: {source.name}: {fault}"), file=sys.stderr)
    finally:
        if reports:  # After Ctrl-C too.
            _publish(reports, arguments)
    return int(any("error" in each for report in reports for each in _all(report)))


def _settings(report: Report, own: Report) -> Report:
    """A compared method shares the input's settings, but for those that name the method."""
    if own is report:
        return report["settings"]
    names = [*report["settings"], *["caveat"] * ("caveat" in own)]
    return {k: own.get(k, None if k == "caveat" else report["settings"][k]) for k in names}


def _all(report: Report) -> list[Report]:
    """An input's report, and one for each method that it was compared with."""
    return [report, *report.get("compared", [])]


def _publish(reports: list[Report], arguments: Namespace) -> None:
    if arguments.json:
        print(as_json(reports))
    if arguments.scores:
        rows = [
            {"input": r["input"]} | row | _settings(r, each) | row  # The row knows its slice.
            for r in reports
            for each in _all(r)
            for row in each.get("scores", [])
        ]
        write_csv(arguments.scores, rows)


def _plan(
    arguments: Namespace, suffixes: tuple[str, ...], sources_under: Callable[[Path], list[Path]]
) -> list[tuple[Path, Path]]:
    """Pair each source with its output."""
    output, endings = arguments.output, ", ".join(suffixes)
    if output.name.lower().endswith(suffixes) and not output.is_dir():
        if len(arguments.inputs) > 1:
            raise InputError("Several inputs need a folder as the output.")
        return [(arguments.inputs[0], output)]
    if not output.is_dir() and (output.suffix or output.exists()):
        raise InputError(f"The output must be a folder, or a name that ends in one of {endings}.")
    suffix = "." + arguments.format.lstrip(".")
    if suffix not in suffixes:
        raise InputError(f"The format must be one of {endings}.")

    names: dict[Path, Path] = {}
    for given in arguments.inputs:
        found = sources_under(given) if given.is_dir() else [given]
        if given.resolve() in output.resolve().parents:  # Earlier results are not inputs.
            found = [path for path in found if output.resolve() not in path.resolve().parents]
        if not found:
            raise InputError(f"{given} holds no file that can be read.")
        names |= {p: Path(p.resolve().name) if p == given else p.relative_to(given) for p in found}
    stems = {
        p: name if p.is_dir() else Path(str(name).removesuffix(".gz")).with_suffix("")
        for p, name in names.items()
    }
    taken, plan = Counter(str(stem).lower() for stem in stems.values()), []
    for number, (source, stem) in enumerate(stems.items(), 1):
        name = stem if taken[str(stem).lower()] == 1 else f"{names[source]}-{number}"
        plan.append((source, output / f"{name}{suffix}"))
    return plan


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name and link that a file has."""
    return path.stat().st_dev, path.stat().st_ino


def _identities(inputs: Iterable[Path | None]) -> set[tuple[int, int]]:
    """Of every file that reading these would open."""
    files = []
    for path in filter(None, inputs):
        files += files_under(path) if path.is_dir() else [path]
        if path.is_file() and not path.name.lower().endswith(ARRAY_SUFFIXES + PICTURE_SUFFIXES):
            files += filter(None, (companion(path, [ending]) for ending in _PAIRED_SUFFIXES))
    return {_identity(path) for path in files if path.is_file()}


def _refuse_to_replace(inputs: set[tuple[int, int]], output: Path) -> None:
    written = [output]
    if output.suffix.lower() == ".hdr":
        written.append(output.with_suffix(".img"))
    if output.suffix.lower() == ".png":
        written += numbered_like(output)
    for path in written:
        if path.is_file() and _identity(path) in inputs:
            raise InputError(f"{path} is an input, and is never replaced. Choose another output.")


def _summary(report: Report) -> str:
    line = f"{report['input']} -> {report['outputs'][0]}"
    if acceleration := report["settings"].get("achieved_acceleration"):
        line += f"  {acceleration:.2f}x"
    others = [
        " ".join([each["method"] + _means(each["scores"]), *each["notes"]])
        for each in report.get("compared", [])
        if "scores" in each
    ]
    caveats = filter(None, (_settings(report, each).get("caveat") for each in _all(report)))
    lines = [line + _means(report["scores"]), *others, *caveats, *report["notes"]]
    return "\n  ".join(map(printable, lines))


def _means(scores: list[dict[str, float]]) -> str:
    names = [name for row in scores[:1] for name in row if name != "slice"]
    return "".join(f"  {k} {cell(k, float(np.mean([row[k] for row in scores])))}" for k in names)
