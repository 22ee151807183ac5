"""Scores of many subjects, as a paper's table gives them."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from statistics import median
from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit
from torch.utils.flop_counter import FlopCounterMode

import hifi.network
import m3sr.network
from freqcore import Method
from freqcore.checkpoint import current
from freqlab.tables import Row
from hifi.inputs import prepare

_SIDE, _COUNTED_SIDE = 256, 64  # The work grows with the pixels, so a small picture is counted.


def summarise(
    rows: Sequence[Row], case: Sequence[str], subject: str, scores: Sequence[str], against: str,
    sizes: Mapping[str, Row],
) -> Iterator[Row]:  # fmt: skip
    """For each method, in rows that agree on `case`: means and standard deviations over subjects;
    the mean of each subject's PSNR less that of `against`, with its 95% interval by Student; its
    size; and its median time."""
    cases: dict[tuple[Any, ...], dict[str, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        cases[tuple(row[name] for name in case)][row["method"]][row[subject]] = row
    for values, methods in cases.items():
        for method, own in methods.items():
            line = dict(zip(case, values, strict=True)) | {"method": method, "subjects": len(own)}
            for name in scores:
                line[name], line[f"{name}_sd"] = _mean_and_spread([x[name] for x in own.values()])
            theirs = {} if method == against else methods.get(against, {})
            gaps = [own[name]["psnr"] - theirs[name]["psnr"] for name in own if name in theirs]
            mean, spread = _mean_and_spread(gaps)
            margin = stdtrit(len(gaps) - 1, 0.975) * spread / math.sqrt(len(gaps) or 1)
            seconds = [x["seconds"] for x in own.values() if x["seconds"]]
            yield line | {
                "against": against,
                "difference": mean,
                "difference_low": float(mean - margin),
                "difference_high": float(mean + margin),
                **sizes[method],
                "seconds": median(seconds) if seconds else None,
            }


def _mean_and_spread(values: Sequence[float]) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):  # An exact result has an infinite PSNR.
        mean = float(np.mean(values)) if values else math.nan
        return mean, float(np.std(values, ddof=1)) if len(values) > 1 else math.nan


def timed(method: Method, seconds: list[float]) -> Method:
    """Notes how long each call takes. The very first is made twice, as it may compile kernels."""
    function = method.resolved
    warm = bool(seconds)

    @wraps(function)
    def run(*inputs: Any, **options: Any) -> Any:
        nonlocal warm
        if not warm:
            function(*inputs, **options)
        warm, started = True, time.perf_counter()
        result = function(*inputs, **options)
        seconds.append(time.perf_counter() - started)
        return result

    return replace(method, function=run)


def size_of(method: Method) -> Row:
    """A network's parameters, and its multiply-adds for 256×256 pixels of one coil or photo."""
    if method.weights is None:
        return {"parameters": None, "multiply_adds": None}
    weights, shape = current(method.weights), (_COUNTED_SIDE, _COUNTED_SIDE)
    given: Any = torch.full((1, *shape, 3), 0.5)
    family: Any = m3sr.network.FAMILY
    if weights.network == hifi.network.FAMILY.name:
        family, mask = hifi.network.FAMILY, hifi.make_mask("equispaced", shape, 4)
        given = prepare(np.ones(shape, np.complex64) * mask, mask)[0]
    network = family.load(weights)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(given)
    return {
        "parameters": sum(x.numel() for x in network.parameters()),
        "multiply_adds": counter.get_total_flops() // 2 * (_SIDE // _COUNTED_SIDE) ** 2,
    }
