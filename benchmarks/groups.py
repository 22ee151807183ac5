"""The groups of rows, by name."""

from collections.abc import Callable, Iterator

from benchmarks import gpu, interfaces, library
from benchmarks.timing import Row
from freqlab.allocator import keep_freed_memory


def _by_name(*groups: Callable[[], Iterator[Row]]) -> dict[str, Callable[[], Iterator[Row]]]:
    return {group.__name__: group for group in groups}


CPU_GROUPS = _by_name(
    library.scan,
    library.hifi_mamba,
    library.coils,
    library.m3sr_shipped,
    library.interval,
    library.hifi_paper,
    library.m3sr_paper,
    library.hifi_growth,
    library.m3sr_growth,
    interfaces.page,
    interfaces.launch,
    interfaces.command_line,
    interfaces.api,
    interfaces.training,
)
GPU_GROUPS = _by_name(gpu.gpu_scan, gpu.gpu_networks)


def measure(name: str, tuned: bool) -> list[Row]:
    """Ours and the peers in this process share one allocator, tuned or not."""
    if tuned:
        keep_freed_memory()
    return list((CPU_GROUPS | GPU_GROUPS)[name]())
