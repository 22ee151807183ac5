"""Inside M3SR."""

import torch

import m3sr
from freqlab.lessons import Array, passes
from freqlab.lessons.frequencies import rms
from freqlab.server.cache import remembered
from freqlab.server.settings import control, menu, switch
from freqlab.server.sheet import Panel, Scale, Sheet
from freqlab.server.workers import in_turn
from freqlab.tabs import served
from freqlab.tabs.inside import common
from freqlab.tabs.panels import heat_scale
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import of_what, scene_of
from freqlab.tabs.spectral.settings import SceneSettings

_PARTS = {
    "input": "The block's input",
    "spatial": "Spatial branch",
    "frequency": "Frequency branch",
    "spectral": "Spectral branch",
    "output": "The block's output",
}
_SUBBANDS = ("LL", "Horizontal", "Vertical", "Diagonal")


class Switches(SceneSettings):
    no_spatial: bool = switch("Silence the spatial branch")
    no_frequency: bool = switch("Silence the frequency branch")
    no_spectral: bool = switch("Silence the spectral branch")


class BlockSettings(Switches):
    block: int = control("radio", "Block", 1)


class BranchSettings(BlockSettings):
    branch: str = menu("Part", _PARTS, "spatial")


class PixelSettings(BlockSettings):
    photo_x: float = common.position("Across")
    photo_y: float = common.position("Down")


def branch(settings: BranchSettings) -> Sheet:
    features = _run(settings).features(f"block{settings.block}.{settings.branch}")
    panels = common.feature_panels(_PARTS[settings.branch], features)
    return Sheet({"branch": common.marked(settings, panels)})


def branches(settings: BlockSettings) -> Sheet:
    run, block, panels, subbands = _run(settings), f"block{settings.block}", {}, {}
    run.features(f"{block}.input")  # Refuses a network that has no such block.
    names, weights = SPECTRAL.network().config.branches, run.trace[f"{block}.weights"]
    outputs = [common.activity(run.features(f"{block}.{name}")) for name in names]
    scale = heat_scale("activity", *outputs)
    for name, x, weight in zip(names, outputs, weights, strict=True):
        panels[name] = Panel(_PARTS[name], x, scale, f"learned weight {weight:.3f}")
    if "frequency" in names:
        times = ("before", "after")
        maps = [common.activity(run.features(f"{block}.subbands_{when}")) for when in times]
        low = heat_scale("LL activity", *(x[..., 0] for x in maps))
        detail = heat_scale("detail activity", *(x[..., 1:] for x in maps))
        subbands = {
            f"{name} {when}": Panel(f"{name}, {when} the scan", x[..., i], detail if i else low)
            for when, x in zip(times, maps, strict=True)
            for i, name in enumerate(_SUBBANDS)
        }
    viewers = {"branches": panels, "branch_subbands": subbands}
    return Sheet({name: common.marked(settings, each) for name, each in viewers.items()})


def spectral_silenced(settings: Switches) -> Sheet:
    def band(title: str, cube: Array) -> Panel:
        score = "No true spectra to score against"
        if (truth := scene_of(settings).cube) is not None:
            score = f"{m3sr.psnr(cube.clip(0, 1), truth):.2f} dB over all bands{of_what(settings)}"
        return Panel(f"{title}, 450 nm", cube[..., 5], Scale("reflectance", 0, 1, "light"), score)

    without = _run(settings).output.clip(0)
    whole = _traced(SceneSettings.part_of(settings), frozenset()).output.clip(0)
    scale = heat_scale("RMS change", change := rms(without - whole))
    panels = {
        "whole": band("Whole network", whole),
        "silenced": band(common.silenced_title(settings), without),
        "change": Panel("Change over all bands", change, scale, f"mean {change.mean():.2g}"),
    }
    return Sheet({"spectral_silenced": panels})


def spectral_influence(settings: PixelSettings) -> Sheet:
    run, at = _run(settings), (settings.photo_y / 100, settings.photo_x / 100)
    maps = in_turn(
        lambda: passes.spectral_influence(SPECTRAL.network(fast=False), run, settings.block, at)
    )
    source = Panel(
        f"{SPECTRAL.labels[SPECTRAL.default]}'s input: click a pixel", scene_of(settings).srgb
    )
    panels = common.influence_panels(
        settings, source, at, "This block's spatial branch: four scans", *maps
    )
    return Sheet({"spectral_influence": panels}, data={"at": at})


ALL = (branch, branches, spectral_silenced, spectral_influence)


def _run(settings: Switches) -> passes.Pass:
    scene_of(settings)  # Keeps an upload alive; refuses an expired one.
    return _traced(SceneSettings.part_of(settings), common.silenced(settings))


@remembered(megabytes=300)
def _traced(settings: SceneSettings, silence: frozenset[str]) -> passes.Pass:
    rgb = torch.from_numpy(scene_of(settings).srgb)[None].to(served.device())
    return in_turn(lambda: passes.traced(SPECTRAL.network(), rgb, silence))
