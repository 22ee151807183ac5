"""How much input is accepted. Readers check these against headers, before they decode."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from freqcore.errors import InputError, MachineError, machine_fault
from freqcore.pacing import need

MAX_FILE_BYTES = 4 * 10**9  # Also for the unpacked contents of an archive.
MAX_VALUES = 250_000_000  # In one array. A 15-coil fastMRI knee has about 140 million.
MAX_PICTURE_PIXELS = 70_000_000
MAX_FILES = 5_000  # In an archive or a series.
TOO_MANY_PIXELS = f"it is larger than the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels."

# The most memory that reading takes, with its conversions, for a value and for a colour pixel.
BYTES_TO_READ, _BYTES_TO_READ_A_PIXEL = 24, 34


def check_values(shape: Sequence[int], bytes_each: float = BYTES_TO_READ) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise InputError(f"it holds {dimensions(shape)} values, and the limit is {MAX_VALUES:,}.")
    if min(shape, default=1) < 1:
        raise InputError(f"its array is empty ({dimensions(shape)}).")
    need(math.prod(shape) * bytes_each)


def check_pixels(count: int) -> None:
    if count > MAX_PICTURE_PIXELS:
        raise InputError(TOO_MANY_PIXELS)
    need(count * _BYTES_TO_READ_A_PIXEL)


def dimensions(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Check that a file can be read, and put its name before whatever goes wrong with it."""
    try:
        if not path.exists():
            raise InputError("there is no such file or folder.")
        if path.is_file() and path.stat().st_size == 0:
            raise InputError("the file is empty.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES // 10**9} GB.")
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except PermissionError as error:
        raise InputError(f"{path.name}: permission to read it was denied.") from error
    except Exception as error:
        if fault := machine_fault(error):
            raise MachineError(f"{path.name}: {fault}") from error
        # Each library has its own exceptions, whose text may quote paths or patients' details.
        raise InputError(
            f"{path.name}: the file is cut short, damaged or not what its name says."
        ) from error
