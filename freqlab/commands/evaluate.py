"""freqlab evaluate"""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from freqcore import InputError, Method
from freqcore.files.splits import Split
from freqlab.bench.scoring import MriScoring, SpectralScoring
from freqlab.bench.sources import TABLES, Saved, compared
from freqlab.bench.summary import size_of, summarise
from freqlab.bench.typeset import check_name, readable, write_table
from freqlab.commands.spectral import capture_of
from freqlab.tables import as_json, as_text, printable, write_csv


def run(arguments: Namespace) -> int:
    a = arguments
    if a.convention == ("ntire" if a.problem == "mri" else "fastmri"):
        raise InputError(f"The convention {a.convention} is not for {a.problem}.")
    _check_outputs(a)
    with redirect_stdout(sys.stderr):  # What someone's function prints is no part of the results.
        methods = _methods(a)
        against, scoring = _against(a, methods), _scoring(a, methods)
        each = list(scoring.rows())
    caveats = {method.name: method.caveat for method in methods if method.caveat}
    for message in [*caveats.values(), *scoring.notes, *scoring.failures]:
        print(printable(f"freqlab: {message}"), file=sys.stderr)
    if not each:
        raise InputError(f"{a.data} has nothing in its {a.split} split that these methods score.")
    print((as_json if a.json else as_text)(scoring.with_means(each)))
    if a.scores:
        write_csv(a.scores, [row | {"caveat": caveats.get(row["method"])} for row in each])
    if a.table or not a.json:
        rows, sizes = [scoring.grouped(row) for row in each], {m.name: size_of(m) for m in methods}
        summary = list(
            summarise(rows, scoring.case, scoring.subject, scoring.scores, against, sizes)
        )
        for path in a.table:
            write_table(path, summary, caveats)
        if not a.json:
            print("\n" + as_text(readable(summary)))
    return int(bool(scoring.failures))


def _check_outputs(arguments: Namespace) -> None:
    for path in arguments.table:
        check_name(path)
    outputs = [path.resolve() for path in (*arguments.table, arguments.scores) if path]
    if len(set(outputs)) < len(outputs):
        raise InputError("Each output needs a name of its own.")
    for path in outputs:
        if path.exists() and arguments.data.resolve() in path.parents:
            raise InputError(f"{path} is among the data, and is never replaced.")


def _methods(arguments: Namespace) -> list[Method]:
    """A checkpoint stands in for the default method's weights, or else for the only network's."""
    table, added = TABLES[arguments.problem], compared(arguments.compare, arguments.problem)
    own = {method.name: method for method in added}
    names = dict.fromkeys([*(arguments.methods or list(table)[::-1]), *own])
    chosen = [own.get(name) or table.choose(name) for name in names]
    networks = [method.name for method in chosen if method.weights and method.name in table]
    networks = [table.default.name] if table.default.name in networks else networks
    if arguments.checkpoint and len(networks) != 1:
        raise InputError("With --checkpoint, --methods must name the one network that it replaces.")
    return [m.pinned(arguments.checkpoint if m.name in networks else None) for m in chosen]


def _against(arguments: Namespace, methods: list[Method]) -> str:
    names, default = [method.name for method in methods], TABLES[arguments.problem].default.name
    if arguments.against not in (None, *names):
        raise InputError(f"--against must be one of {', '.join(names)}.")
    return arguments.against or (default if default in names else names[0])


def _scoring(arguments: Namespace, methods: list[Method]) -> MriScoring | SpectralScoring:
    a, table = arguments, TABLES[arguments.problem]
    # Your own weights may have been trained on this very folder.
    is_own = a.checkpoint or any(m.weights and m.name not in table for m in methods)
    split: Split = "unseen" if a.split == "test" and is_own else a.split
    common = (a.data, split, methods, a.convention, a.device)
    if a.problem == "spectral":
        return SpectralScoring(*common, capture_of(a))
    if len(a.masks) * len(a.accelerations) > 1 and any(type(m.function) is Saved for m in methods):
        raise InputError(
            "A folder of results was made with one mask and acceleration. "
            "Name them with --masks and --accelerations."
        )
    return MriScoring(*common, a.masks, a.accelerations)
