"""A summary as CSV, which keeps every number apart, or as Markdown or LaTeX, for reading."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from freqcore import InputError
from freqcore.atomic import atomic_path
from freqlab.tables import Row, as_text, cell, write_csv

SUFFIXES = (".csv", ".md", ".tex")

_HEADINGS = {"psnr": "PSNR (dB)", "angle": "Angle (°)", "seconds": "Time (ms)"}
_HEADINGS |= {name: name.upper() for name in ("ssim", "nmse", "rmse", "mrae")}
_HEADINGS |= {"multiply_adds": "Multiply-adds (G)"}
_LATEX = {letter: "\\" + letter for letter in "&%$#_{}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {"±": r"$\pm$", "−": "$-$", "°": r"$^\circ$"}
_MARKDOWN = {letter: "\\" + letter for letter in "\\|*_`<[&"}


def readable(summary: Sequence[Row]) -> list[dict[str, str]]:
    return [dict(filter(None, (_entry(row, name) for name in row))) for row in summary]


def _entry(row: Row, name: str) -> tuple[str, str] | None:
    value, heading = row[name], _HEADINGS.get(name, name.capitalize())
    if name.endswith(("_sd", "_low", "_high")) or name == "against":
        return None
    if name == "difference":
        low, high = row["difference_low"], row["difference_high"]
        text = f"{value:+.2f}" + f" ({low:+.2f} to {high:+.2f})" * (not math.isnan(low))
        return f"PSNR less {row['against']}'s", text.replace("-", "−") * (not math.isnan(value))
    if value is None:
        return heading, ""
    if name in ("parameters", "multiply_adds", "seconds"):
        forms = {"multiply_adds": f"{value / 1e9:.2f}", "seconds": f"{1000 * value:.1f}"}
        return heading, forms.get(name, f"{value:,}")
    spread = row.get(f"{name}_sd", math.nan)
    return heading, cell(name, value) + f" ± {cell(name, spread)}" * (not math.isnan(spread))


def check_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"A table's name must end in one of {', '.join(SUFFIXES)}.")


def write_table(path: Path, summary: Sequence[Row], caveats: Mapping[str, str]) -> None:
    """`caveats`, by method, go with the scores."""
    if path.suffix.lower() == ".csv":
        noted = (row | {"caveat": caveats.get(row["method"])} for row in summary)
        write_csv(path, [{k: None if x != x else x for k, x in row.items()} for row in noted])
        return
    is_latex = path.suffix.lower() == ".tex"
    letters = str.maketrans(_LATEX if is_latex else _MARKDOWN)
    rows = [
        {name.translate(letters): text.translate(letters) for name, text in row.items()}
        for row in readable(summary)
    ]
    notes = [text.translate(letters) for text in caveats.values()]
    text = _as_latex(rows, notes) if is_latex else "\n\n".join([as_text(rows), *notes])
    with atomic_path(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def _as_latex(rows: Sequence[Row], notes: Sequence[str]) -> str:
    head, *body = (" & ".join(x) + r" \\" for x in (rows[0], *(row.values() for row in rows)))
    begin = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    lines = [r"% Needs \usepackage{booktabs}.", begin, r"\toprule", head, r"\midrule", *body]
    feet = (rf"\multicolumn{{{len(rows[0])}}}{{l}}{{{note}}} \\" for note in notes)
    return "\n".join([*lines, r"\bottomrule", *feet, r"\end{tabular}"])
