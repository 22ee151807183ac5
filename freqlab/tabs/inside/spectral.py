"""Inside M3SR."""

import torch

import m3sr
from freqlab import costs
from freqlab.lessons import Array, passes
from freqlab.lessons.frequencies import rms
from freqlab.lessons.preview import shrink
from freqlab.server.cache import remembered
from freqlab.server.settings import control, menu, switch
from freqlab.server.sheet import Panel, Scale, Sheet
from freqlab.tabs import served
from freqlab.tabs.inside import common
from freqlab.tabs.panels import heat_scale
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import preview_of, scene_of
from freqlab.tabs.spectral.settings import SceneSettings
from m3sr.scene import Scene

_PARTS = {
    "input": "The block's input",
    "spatial": "Spatial branch",
    "frequency": "Frequency branch",
    "spectral": "Spectral branch",
    "output": "The block's output",
}
# The most pixels that a network is shown, for a pass and for a gradient. Without a per-pixel head,
# its U-Net takes them all.
_PIXELS, _HEADLESS_PIXELS = (400_000, 100_000), (70_000, 25_000)
_SUBBANDS = ("LL", "Horizontal", "Vertical", "Diagonal")


class Switches(SceneSettings):
    spectral_network: str = common.network_menu(SPECTRAL)
    no_spatial: bool = switch("Silence the spatial branch")
    no_frequency: bool = switch("Silence the frequency branch")
    no_spectral: bool = switch("Silence the spectral branch")


class BlockSettings(Switches):
    block: int = control("radio", "Block", 1)


class BranchSettings(BlockSettings):
    branch: str = menu("Part", _PARTS | {"network": "Network"}, "frequency")


class PixelSettings(BlockSettings):
    photo_x: float = common.position("Across")
    photo_y: float = common.position("Down")


def branch(settings: BranchSettings) -> Sheet:
    run, block, name = _run(settings), f"block{settings.block}", settings.spectral_network
    scene, present = _scene(settings), ("input", *_branches(settings), "output")
    features = {part: run[f"{block}.{part}"] for part in present}
    nodes = {part: common.activity_panel(_PARTS[part], x) for part, x in features.items()}
    if settings.branch == "network":
        panels = {"input": Panel("The photo", scene.srgb), "result": _band(settings, "Result", run)}
    else:
        panels = common.feature_panels(_PARTS[settings.branch], run[f"{block}.{settings.branch}"])

    shapes = {part: (_PARTS[part], x.shape) for part, x in features.items()}
    shapes |= {"start": ("Photo", scene.srgb.shape), "result": ("Spectra", run.output.shape)}
    card = common.card_of(SPECTRAL, name, block, settings.branch, shapes)
    notes = [SPECTRAL[name].caveat or ""]
    if scene.srgb.shape != scene_of(settings).srgb.shape:
        notes.insert(0, "This network is shown the photo at {} × {}.".format(*scene.srgb.shape))
    viewers = {"branch": panels, "spectral_nodes": nodes}
    return Sheet(
        {viewer: common.marked(settings, each) for viewer, each in viewers.items()},
        text={"inside_spectral_notes": " ".join(notes).strip()},
        data={"card": card},
    )


def branch_panels(settings: BlockSettings) -> tuple[dict[str, Panel], dict[str, float]]:
    """Each branch's activity, on one scale, and its learned weight."""
    run, block, names = _run(settings), f"block{settings.block}", _branches(settings)
    weights = dict(zip(names, run[f"{block}.weights"].tolist(), strict=True))
    maps = {name: run[f"{block}.{name}"].activity for name in names}
    scale = heat_scale("activity", *maps.values())
    captions = {name: f"learned weight {weight:.3f}" for name, weight in weights.items()}
    return {name: Panel(_PARTS[name], maps[name], scale, captions[name]) for name in names}, weights


def branches(settings: BlockSettings) -> Sheet:
    (panels, _), subbands = branch_panels(settings), {}
    if "frequency" in panels:
        run, times = _run(settings), ("before", "after")
        maps = [run[f"block{settings.block}.subbands_{when}"].activity for when in times]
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
    without = _run(settings)
    whole = _traced(SceneSettings.part_of(settings), settings.spectral_network, frozenset())
    scale = heat_scale("RMS change", change := rms(without.output.clip(0) - whole.output.clip(0)))
    panels = {
        "whole": _band(settings, "Whole network", whole),
        "silenced": _band(settings, common.silenced_title(settings), without),
        "change": Panel("Change over all bands", change, scale, f"mean {change.mean():.2g}"),
    }
    text = {"spectral_silenced_caveat": SPECTRAL[settings.spectral_network].caveat or ""}
    return Sheet({"spectral_silenced": panels}, text=text)


def spectral_influence(settings: PixelSettings) -> Sheet:
    name, at = settings.spectral_network, (settings.photo_y / 100, settings.photo_x / 100)
    photo = _scene(settings, for_gradient=True).srgb

    def work() -> tuple[Array, Array]:
        network, block = SPECTRAL.network(name, fast=False), f"block{settings.block}"
        silence = common.silenced(settings)
        return passes.spectral_influence(network, _batch(photo), silence, block, at)

    source = Panel("The input: click a pixel", photo, caption="{} × {}".format(*photo.shape))
    title = "This block's spatial branch: four scans"
    panels = common.influence_panels(settings, source, at, title, *common.gradients_in_turn(work))
    return Sheet({"spectral_influence": panels}, data={"at": at})


ALL = (branch, branches, spectral_silenced, spectral_influence)


def _band(settings: Switches, title: str, run: passes.Pass) -> Panel:
    scene, score = _scene(settings), "No true spectra to score against"
    if scene.cube is not None:
        reduced = scene.srgb.shape[:2] != preview_of(settings).size
        score = f"{m3sr.psnr(run.output.clip(0, 1), scene.cube):.2f} dB over all bands"
        score += " of the preview" * reduced
    scale = Scale("reflectance", 0, 1, "light")
    return Panel(f"{title}, 450 nm", run.output[..., 5].clip(0), scale, score)


def _branches(settings: Switches) -> tuple[str, ...]:
    return common.config_of(SPECTRAL, settings.spectral_network).branches


def _scene(settings: Switches, for_gradient: bool = False) -> Scene:
    return _shrunk(settings, settings.spectral_network, for_gradient)


def _shrunk(settings: SceneSettings, name: str, for_gradient: bool = False) -> Scene:
    limits = _PIXELS if common.config_of(SPECTRAL, name).head_width else _HEADLESS_PIXELS
    return shrink(scene_of(settings), limits[for_gradient]).scene


def _batch(photo: Array) -> torch.Tensor:
    return torch.from_numpy(photo)[None].to(served.device())


def _run(settings: Switches) -> passes.Pass:
    scene_of(settings)  # Keeps an upload alive; refuses an expired one.
    key, name = SceneSettings.part_of(settings), settings.spectral_network
    return _traced(key, name, common.silenced(settings))


@remembered
def _traced(settings: SceneSettings, name: str, silence: frozenset[str]) -> passes.Pass:
    rgb = _batch(_shrunk(settings, name).srgb)
    cost = costs.of_photo(SPECTRAL[name], rgb[..., 0].numel())
    return common.trace_in_turn(lambda: passes.traced(SPECTRAL.network(name), rgb, silence), cost)
