"""Camera RAW and DNG files, demosaiced by LibRaw and otherwise as the sensor saw them."""

from pathlib import Path
from typing import Any

import numpy as np

from freqcore import InputError
from freqcore.files.limits import check_pixels
from m3sr.physics.colorimetry import XYZ_TO_SRGB
from m3sr.scene import Scene, Sensor

# Not .raw, which is mostly an ENVI cube's data.
RAW_SUFFIXES = (
    ".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf",
    ".rw2", ".rwl", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".erf", ".mrw", ".dcr", ".kdc",
)  # fmt: skip


def read_raw(path: Path) -> Scene:
    """Upright linear (H, W, 3), from black at 0 to saturation at 1, with no white balance."""
    import rawpy

    with path.open("rb") as file, rawpy.RawPy() as raw:
        raw.open_buffer(file)
        check_pixels(raw.sizes.raw_height * raw.sizes.raw_width)
        if raw.num_colors != 3:
            raise InputError(f"its sensor has {raw.num_colors} colour(s), not red, green and blue.")
        sensor = _sensor(raw)
        counts = raw.postprocess(
            output_color=rawpy.ColorSpace.raw,
            output_bps=16,
            gamma=(1, 1),
            user_wb=[1, 1, 1, 1],
            no_auto_bright=True,
            adjust_maximum_thr=0,  # Or the brightest pixel would set the exposure.
        )
    counts[counts >= 65500] = 65535  # Scaling leaves saturation a little short.
    return Scene(np.divide(counts, 65535, dtype=np.float32), sensor=sensor)


def _sensor(raw: Any) -> Sensor:
    gains = (np.array(x[:3]) for x in (raw.camera_whitebalance, raw.daylight_whitebalance))
    neutral = 1 / next((x for x in gains if x.min() > 0), np.ones(3))
    # A DNG has a matrix of its own; for other files, LibRaw knows Adobe's.
    if (to_srgb := raw.color_matrix[:, :3]).any():
        from_srgb = np.linalg.inv(to_srgb)
    else:
        from_srgb = raw.rgb_xyz_matrix[:3] @ np.linalg.inv(XYZ_TO_SRGB)
    matrix = (from_srgb / from_srgb.sum(1, keepdims=True)).T if from_srgb.any() else None
    return Sensor(neutral / neutral.max(), matrix)
