"""Timing, and the rows of the table."""

import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    target: float | None = None  # The least that baseline_seconds / seconds should be.
    peak_bytes: int | None = None

    def cells(self) -> dict[str, str]:
        ratio = self.baseline_seconds / self.seconds if self.baseline_seconds else None
        verdict = (
            f"{self.target:g}×, {'met' if ratio >= self.target else 'MISSED'}"
            if ratio and self.target
            else ""
        )
        return {
            "Work": self.work,
            "Time": _duration(self.seconds),
            "Peak memory": f"{self.peak_bytes / 1e9:.2f} GB" if self.peak_bytes else "",
            "Baseline": self.baseline,
            "Its time": _duration(self.baseline_seconds) if self.baseline_seconds else "",
            "Ratio": f"{ratio:.{0 if ratio >= 20 else 2}f}×" if ratio else "",
            "Target": verdict,
        }


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def median_seconds(work: Callable[[], object], repeats: int = 7, warm_up: int = 2) -> float:
    times = []
    for _ in range(warm_up + repeats):
        started = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[warm_up:])


def peak_bytes(process: int | str = "self") -> int | None:
    """The most memory that a process has held so far, where Linux can say."""
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else None


def matmul_seconds(billions: float) -> float:
    """What a large float32 torch.mm needs for this many multiply-adds."""
    matrix = torch.randn(3072, 3072)
    return median_seconds(lambda: matrix @ matrix, 5, 1) * billions * 1e9 / 3072**3
