"""DNG files, written as a camera would write them."""

import numpy as np
import tifffile

BLACK, FULL = 512, 16383


def write_dng(path, linear, neutral, from_xyz, orientation=1):
    """`linear` is (H, W, 3), with saturation at 1. `from_xyz` is the (3, 3) colour matrix."""
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]

    def fractions(values):
        return [part for x in np.ravel(values) for part in (round(1e5 * x), 10**5)]

    tags = [
        (271, "s", 0, "FreqLab"),
        (272, "s", 0, "Test"),
        (274, "H", 1, orientation),
        (33421, "H", 2, (2, 2)),  # The mosaic repeats every two pixels: red, green, green, blue.
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50714, "H", 1, BLACK),
        (50717, "H", 1, FULL),
        (50721, "2i", 9, fractions(from_xyz)),
        (50728, "2I", 3, fractions(neutral)),
        (50778, "H", 1, 21),  # The matrix is for D65.
    ]
    counts = np.rint(BLACK + (FULL - BLACK) * mosaic.clip(0, 1)).astype(np.uint16)
    tifffile.imwrite(path, counts, photometric="cfa", extratags=tags, metadata=None)
    return path
