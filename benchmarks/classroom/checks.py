"""Whether each visitor got the result of their own input and settings. A wrong one raises."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import hifi
import m3sr
from benchmarks.classroom.visitors import Seen, Settings, Simulated
from freqcore.bundled import bundled
from freqlab.tabs.mri.settings import EXAMPLES as ACQUISITIONS
from freqlab.tabs.spectral.settings import EXAMPLES as SCENES
from hifi.acquisition import Acquisition, Sampling, acquire
from hifi.files import read_volume
from m3sr.files import read_scene

_NETWORK, _RIVAL, _BASELINE = "hifi-mamba", "compressed-sensing", "zero-filled"
_RERUN_EVERY = 10  # Of simulated visitors' settings, since running them all would double the time.


class Checker:
    def __init__(self, uploads: dict[str, Path] | None = None) -> None:
        self.uploads, self.count = uploads or {}, 0

    def simulated(self, visitor: Simulated) -> None:
        for seen in visitor.seen:
            (self._mri if "mri/network" in seen.sheets else self._spectral)(visitor, seen)
            self.count += 1

    def real(self, seen: Seen) -> None:
        acquired = self._acquired(seen.settings)
        for method in (_NETWORK, _BASELINE):
            _check_score(seen.sheets[method], _image(self._key(seen.settings), method), acquired)
        self.count += 1

    def _mri(self, visitor: Simulated, seen: Seen) -> None:
        panels: dict[str, Any] = {}
        acquired = self._acquired(seen.settings)
        for view in seen.sheets:
            sheet = visitor.sheet(seen, view)
            panels |= {k: x for k, x in sheet["viewers"]["mri"].items() if x}
        rerun = [_NETWORK] * (self.count % _RERUN_EVERY == 0)
        for method in (_BASELINE, *rerun):
            exact = _image(self._key(seen.settings), method)
            _check_picture(panels[method], exact)
            _check_picture(panels[f"{method}-error"], np.abs(exact - acquired.reference))
        # Another visitor's picture would not have the score that is written under this one.
        for method in (_NETWORK, _RIVAL):
            _check_score(panels[method]["caption"], panels[method]["values"], acquired)

    def _spectral(self, visitor: Simulated, seen: Seen) -> None:
        if self.count % _RERUN_EVERY == 0:
            scale = visitor.sheet(seen, "spectral/band")["data"]["scale"]
            cube = visitor.sheet(seen, "spectral/cubes")["data"]["estimate"]
            _check_picture({"values": cube, "scale": scale}, _cube(seen.settings["scene"]))
        photo = visitor.sheet(seen, "spectral/photo")["viewers"]["spectral"]["photo"]["values"]
        np.testing.assert_allclose(photo, _photo(seen.settings["scene"]), atol=0.501 / 255)

    def _key(self, settings: Settings) -> tuple[Path, Sampling]:
        name = settings["acquisition"]
        path = self.uploads.get(name) or bundled("assets") / ACQUISITIONS[name][1]
        return path, Sampling(**{k: x for k, x in settings.items() if k != "acquisition"})

    def _acquired(self, settings: Settings) -> Acquisition:
        return _acquisition(self._key(settings))


def _check_picture(panel: dict[str, Any], exact: Any) -> None:
    """Within half a colour."""
    span = panel["scale"]["high"] - panel["scale"]["low"]
    np.testing.assert_allclose(panel["values"], exact, rtol=0, atol=1.05 * span / 512)


def _check_score(caption: str, image: Any, acquired: Acquisition) -> None:
    assert acquired.reference is not None
    psnr = hifi.psnr(image, acquired.reference, float(acquired.reference.max()))
    np.testing.assert_allclose(float(caption.split()[0]), psnr, atol=0.07)


@cache
def _acquisition(key: tuple[Path, Sampling]) -> Acquisition:
    return acquire(read_volume(key[0]), 0, key[1])


@cache
def _image(key: tuple[Path, Sampling], method: str) -> Any:
    return np.abs(_acquisition(key).image(method=method))


@cache
def _photo(scene: str) -> Any:
    return read_scene(bundled("assets") / SCENES[scene][1]).rgb


@cache
def _cube(scene: str) -> Any:
    return m3sr.reconstruct(_photo(scene))
