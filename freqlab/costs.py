"""The memory that a method takes at its peak, and roughly how long it runs.

The bytes are fitted to measured peaks, with a margin: `python -m benchmarks classroom memory`
shows whether they hold. A function that the host supplies is taken to be as large as the
published network, and slow until it has been timed.
"""

from dataclasses import dataclass

import hifi.network
import m3sr.network
from freqcore import Method
from freqcore.checkpoint import Checkpoint
from m3sr.reconstruction import by_tiles
from m3sr.tiles import SIDE

_FIXED_BYTES = 40e6
_UNTIMED_SECONDS_PER_PIXEL = 3e-5

_seconds_per_pixel: dict[tuple[str, str | None], float] = {}


@dataclass(frozen=True)
class Cost:
    method: Method
    pixels: float  # Weighted for the coils.
    bytes: float

    @property
    def seconds(self) -> float:
        return self.pixels * _seconds_per_pixel.get(self._key, _UNTIMED_SECONDS_PER_PIXEL)

    def took(self, seconds: float) -> None:
        """One slow run moves the estimate little, since it may have met a compiler."""
        pace = seconds / max(self.pixels, 2**15)  # Below that, the time is mostly fixed.
        known = _seconds_per_pixel.get(self._key, pace)
        _seconds_per_pixel[self._key] = min(pace, 1.5 * known)

    @property
    def _key(self) -> tuple[str, str | None]:
        return self.method.name, self.method.sha256


def of_slice(method: Method, shape: tuple[int, ...]) -> Cost:
    """`shape` is (coils, H, W)."""
    coils, pixels = shape[0], shape[1] * shape[2]
    each = 150 + (coils > 1) * (1050 + 85 * coils)
    if isinstance(method.weights, Checkpoint):
        config = hifi.network.Config(**method.weights.config)
        hidden = 0 if config.dense_crm else config.crm_expansion * config.width // 2
        each += 4 * (3 * config.width + 6 * config.inner + 2 * hidden) // config.patch**2
    else:
        each += 100 if _is_ours(method) else 2000
    return Cost(method, pixels * (1 + (coils - 1) / 6), _FIXED_BYTES + pixels * each)


def of_photo(method: Method, pixels: int, has_camera: bool = False) -> Cost:
    if method.resolved is by_tiles:
        return Cost(method, pixels, _FIXED_BYTES + 160 * pixels + 3200 * min(pixels, SIDE**2))
    by_pixel = _is_ours(method)
    if isinstance(method.weights, Checkpoint):
        by_pixel = m3sr.network.Config(**method.weights.config).head_width > 0
    each = 148 + 12 * has_camera if by_pixel else 3200
    # Our U-Net sees a copy of bounded size, and is done before the cube is made.
    return Cost(method, pixels, _FIXED_BYTES + max(pixels * each, min(900 * pixels, 260e6)))


def _is_ours(method: Method) -> bool:
    return str(method.function).startswith(("hifi.", "m3sr."))
