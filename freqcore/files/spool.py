"""Holding data sets that are larger than memory."""

from collections import defaultdict
from collections.abc import Iterable
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.errors import explained


def spooled[Key](items: Iterable[tuple[Key, NDArray[Any]]]) -> dict[Key, list[NDArray[np.float32]]]:
    """Group arrays by key, as views of one temporary file that the system pages in as needed."""
    places, size = defaultdict(list), 0
    with explained(), TemporaryFile() as file:
        for key, array in items:
            file.write(np.ascontiguousarray(array, np.float32).data)
            places[key].append((slice(size, size + array.size), array.shape))
            size += array.size
        if not size:
            return {}
        file.flush()
        whole = np.asarray(np.memmap(file, np.float32))
    return {key: [whole[at].reshape(shape) for at, shape in each] for key, each in places.items()}
