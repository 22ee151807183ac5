"""Print the tables of docs/performance.md. Each group runs in a fresh process."""

import subprocess
import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch

from benchmarks.classroom.rows import ROWS, print_table
from benchmarks.groups import CPU_GROUPS, GPU_GROUPS, measure
from freqlab.tables import as_text

parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "groups",
    nargs="*",
    help=f"default: all of {', '.join(CPU_GROUPS)}. "
    f"Or `classroom`, alone or with some of its rows: {', '.join(ROWS)}",
)
parser.add_argument("--gpu", action="store_true", help="check the GPU path, then time it")
parser.add_argument(
    "--untuned", action="store_true", help="leave the allocator as a plain Python process has it"
)
arguments = parser.parse_args()
if arguments.groups[:1] == ["classroom"]:
    if unknown := set(arguments.groups[1:]) - {*ROWS}:
        parser.error(f"no such row: {', '.join(unknown)}")
    print_table(arguments.groups[1:] or ROWS)
    sys.exit()
if unknown := set(arguments.groups) - {*CPU_GROUPS, *GPU_GROUPS}:
    parser.error(f"no such group: {', '.join(unknown)}")
if arguments.gpu:
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    print(torch.cuda.get_device_name())
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).parents[1] / "tests/test_gpu.py"],
        check=True,
    )

rows = []
for name in arguments.groups or (GPU_GROUPS if arguments.gpu else CPU_GROUPS):
    print(name, file=sys.stderr)
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        rows += worker.submit(measure, name, not arguments.untuned).result()
capability = torch.backends.cpu.get_cpu_capability()
print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {capability}\n")
print(as_text([row.cells() for row in rows]))
