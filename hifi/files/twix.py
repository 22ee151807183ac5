"""Siemens raw data: the .dat files of twix."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from freqcore import InputError
from hifi.files.readouts import MULTIBAND, Grid, Readout, assemble, check_readouts, not_cartesian
from hifi.volume import Volume

_TRAJECTORIES = {2: "radial", 4: "spiral", 8: "BLADE"}
_INTEGRATED = 2  # The mode in which reference lines are lines of the image.
_NOT_IMAGING = (
    "RTFEEDBACK", "HPFEEDBACK", "PHASCOR", "PHASESTABSCAN", "REFPHASESTABSCAN", "RETRO_DUMMYSCAN",
    "NOISEADJSCAN", "noname60",
)  # fmt: skip
_FRAME_COUNTERS = ("Eco", "Set", "Rep", "Phs", "Ida", "Idb", "Idc", "Idd", "Ide")


def is_twix(path: Path) -> bool:
    """A measurement opens on its Config, at the start of the file or after the file's index."""
    with path.open("rb") as file:
        start = file.read(10_300)
    return b"Config\0" in (start[8:15], start[10_248:10_255])


def read_twix(path: Path) -> Volume:
    """The last measurement. Those before it are adjustments, which may hold its noise scan."""
    from twixtools import hdr_def, helpers, twixprot

    with path.open("rb") as file:
        is_indexed, count = helpers.idea_version_check(file)  # VD and later; VB has no index.
        offsets = [0]
        if is_indexed:
            index = np.fromfile(file, hdr_def.MultiRaidFileHeader, 1)[0]
            offsets = index["entry"]["off_"][:count].tolist()
        blocks = list(_blocks(file, offsets[-1], is_indexed))
        file.seek(offsets[-1])
        header = twixprot.parse_twix_hdr(file)
        protocol = header["MeasYaps"]
        if (trajectory := protocol["sKSpace"].get("ucTrajectory", 1)) != 1:
            raise not_cartesian(_TRAJECTORIES.get(trajectory, "not Cartesian"))
        if protocol.get("sSliceAcceleration", {}).get("lMultiBandFactor", 1) > 1:
            raise InputError(MULTIBAND)
        dwell = protocol.get("sRXSPEC", {}).get("alDwellTime", [0])[0] / 1000
        integrated = protocol.get("sPat", {}).get("ucRefScanMode") == _INTEGRATED

        lines = [b for b in blocks if not any(map(b.is_flag_set, _NOT_IMAGING))]
        imaging = [b for b in lines if integrated or b.is_image_scan()]
        reference = [
            b for b in lines if b.is_flag_set("PATREFSCAN") or b.is_flag_set("PATREFANDIMASCAN")
        ] * (len(imaging) < len(lines))
        # The header has no dwell times for noise. These are the ones that ISMRMRD's converter uses.
        period = 7680 if is_indexed else 1e6 / 130
        noise = [_readout(b, period / b.mdh.SamplesInScan) for b in _noise(blocks)]
        for offset in offsets[-2::-1]:
            noise = noise or [_readout(b, 5.0) for b in _noise(_blocks(file, offset, is_indexed))]
        return assemble(
            _grid(header),
            [_readout(b, dwell) for b in imaging],
            [_readout(b, dwell) for b in reference],
            noise,
        )


def _blocks(file: BinaryIO, offset: int, is_indexed: bool) -> Iterator[Any]:
    """twixtools' own loop prints, and never ends on a block of no length."""
    from twixtools.mdb import Mdb

    size = file.seek(0, 2)
    file.seek(offset)
    offset += int.from_bytes(file.read(4), "little")
    for number in itertools.count():
        check_readouts(number)
        file.seek(offset)
        block = Mdb(file, is_indexed)
        if block.is_flag_set("ACQEND"):
            return
        offset += int(block.dma_len)
        if offset > size or not block.dma_len:
            raise InputError("the file is cut short, or the measurement was stopped.")
        if not block.is_flag_set("SYNCDATA"):
            block.channel_hdr = None  # These take more memory than all else.
            yield block


def _noise(blocks: Iterable[Any]) -> list[Any]:
    return [block for block in blocks if block.is_flag_set("NOISEADJSCAN")]


def _grid(header: dict[str, Any]) -> Grid:
    kspace, slab = header["MeasYaps"]["sKSpace"], header["MeasYaps"]["sSliceArray"]["asSlice"][0]
    shown = (slab["dThickness"], slab["dReadoutFOV"], slab["dPhaseFOV"])
    is_3d = kspace.get("ucDimension") == 4
    readout = header.get("Dicom", {}).get("flReadoutOSFactor") or 2
    return Grid(
        (
            kspace["lPartitions"] if is_3d else 1,
            round(kspace["lBaseResolution"] * readout),
            kspace["lPhaseEncodingLines"],
        ),
        (
            shown[0] * (1 + is_3d * kspace.get("dSliceOversamplingForDialog", 0)),
            shown[1] * readout,
            shown[2] * (1 + kspace.get("dPhaseOversamplingForDialog", 0)),
        ),
        shown,
    )


def _readout(block: Any, dwell: float) -> Readout:
    head, counters, backwards = block.mdh, block.mdh.Counter, block.is_flag_set("REFLECT")
    first = head.CenterCol - head.SamplesInScan if backwards else -head.CenterCol
    position = head.SliceData.SlicePos
    return Readout(
        lambda: block.data,
        head.UsedChannels,
        head.SamplesInScan,
        dwell,
        (counters.Par - head.CenterPar, first, counters.Lin - head.CenterLin),
        backwards,
        tuple(getattr(counters, name) for name in _FRAME_COUNTERS),
        counters.Sli,
        (position.Sag, position.Cor, position.Tra),
    )
