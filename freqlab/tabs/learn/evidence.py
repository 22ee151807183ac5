"""Steps 7 and 8: whether decoupling helps, and what a clean picture can hide."""

from typing import Any

import numpy as np
import torch

import hifi
import m3sr
from freqcore.pacing import paced
from freqlab.lessons import Array, evidence, lesion
from freqlab.lessons.ablations import Effect, effects
from freqlab.server.cache import remembered
from freqlab.server.settings import Settings, menu, slider
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.server.workers import in_turn
from freqlab.tabs import served
from freqlab.tabs.learn.common import (
    ImageSettings,
    acquisition_of,
    band_chart,
    error_panel,
    grey,
    image_of,
    lesson,
)
from freqlab.tabs.mri.current import run_method
from freqlab.tabs.served import MRI, SPECTRAL
from freqlab.tabs.spectral.current import scene_of
from freqlab.tabs.spectral.settings import SceneSettings
from hifi.acquisition import Sampling, acquire
from hifi.volume import Volume

_SILENCED = {"guidance": "Guidance", "low": "Low stream", "high": "High stream"}
# For each problem, the variant that lacks the idea, and what to call it.
_WITHOUT = {
    "mri": ("one-stream", "Trained with one stream, the network"),
    "spectral": ("no-frequency", "Trained without its frequency branch, M3SR"),
}
_RATES = range(2, 17, 2)
_BRAIN, _WITHIN = np.s_[42:146, 80:184], np.s_[48:140, 86:178]


class TrainingSettings(ImageSettings):
    evidence_of: str = menu("Network", {"mri": "HiFi-Mamba", "spectral": "M3SR"})


class LesionSettings(Settings):
    lesion_acceleration: int = slider("Acceleration", 12, 2, _RATES[-1], _RATES.step, unit="×")


def silencing(settings: ImageSettings) -> Sheet:
    image, results = image_of(settings), _silenced(ImageSettings.part_of(settings))
    panels = [grey(name, x, f"{hifi.psnr(x, image):.2f} dB") for name, x in results.items()]
    panels += [error_panel("Its error", x, image) for x in results.values()]
    whole, unguided, no_low, no_high = (hifi.psnr(x, image) for x in results.values())
    change = unguided - whole
    answer = "same" if abs(change) < evidence.NEGLIGIBLE_DB else "up" if change > 0 else "down"
    meaning = {
        "same": "On this image, the network makes next to no use of guidance.",
        "up": "On this image, guidance does harm.",
        "down": "On this image, the network relies on guidance.",
    }
    found = (
        f"The score {'rises' if change > 0 else 'falls'} from {whole:.2f} to {unguided:.2f} dB. "
        f"{meaning[answer]} Silencing the low stream changes it by {no_low - whole:+.1f} dB, "
        f"and the high stream by {no_high - whole:+.1f} dB."
    )
    return lesson("silencing", panels, found=found, answer=answer)


def training(settings: TrainingSettings) -> Sheet:
    problem = settings.evidence_of
    full, *variants = effects(problem)
    without = _without(problem)
    trained = [
        {"label": x.label, "change": x.change, "low": x.low, "high": x.high}
        | {"runs": np.subtract(x.runs, full.runs).tolist(), "main": x.name == without.name}
        for x in variants
    ]
    if problem == "mri":
        image, results = image_of(settings), _silenced(ImageSettings.part_of(settings))
        scores, where = {name: hifi.psnr(x, image) for name, x in results.items()}, "this image"
    else:
        scores, where = _spectral_scores(), "the marbles"
    (_, whole), *others = scores.items()
    silenced = [{"label": name, "change": score - whole} for name, score in others]
    tables = {
        f"Trained without: the paper's design, made small ({_runs(full)})": trained,
        f"Silenced after training: our network, on {where}": silenced,
    }
    spread: dict[str, Any] = {"spread": without.band_margin} if len(full.runs) > 1 else {}
    changes = {without.label: without.band_change}
    title = f"{without.label}: error against the full network's"
    chart = band_chart(title, "dB; up is worse", changes, unlisted=True, **spread)
    found = f"{_finding(problem)} {evidence.by_band(without)}"
    found += f" It has {without.parameters:,} parameters to the full one's {full.parameters:,}."
    return lesson("training", [], chart, found=found, answer=_without("mri").verdict, tables=tables)


def lesions(settings: LesionSettings) -> Sheet:
    rate, spots = settings.lesion_acceleration, _spots()
    truth, planted = image_of(ImageSettings()) + spots.sum(0), spots.sum(0)
    healthy, ill = (_with_spots(rate, present, MRI.default) for present in (False, True))
    kept = _kept(rate, MRI.default)
    worst = float(np.abs(ill - truth)[_BRAIN].max() / np.abs(planted).max())
    scale = Scale("difference", planted.min(), -planted.min(), "PuOr_r")
    panels = [
        grey("The truth, close up", truth[_BRAIN], f"{len(spots)} dark spots are planted"),
        grey(f"The network at {rate}×", ill[_BRAIN], f"{hifi.psnr(ill, truth):.1f} dB"),
        Panel("The spots, as kept", (ill - healthy)[_BRAIN], scale, "With, less without"),
        Panel("Erased and invented", (ill - truth)[_BRAIN], scale, "The result, less the truth"),
    ]
    found = (
        f"At {rate}× a spot keeps {kept.mean():.0%} of its contrast on average, and the unluckiest "
        f"{kept.min():.0%}. The worst error nearby is {worst:.0%} of a spot's contrast."
    )
    answer = "all" if kept.mean() > 0.9 else "part" if kept.mean() > 0.1 else "none"
    return lesson("lesions", panels, asks=f"{rate}×", found=found, answer=answer, worst=worst)


def lesion_trend(settings: Settings) -> Sheet:
    series = []
    for method in (MRI.default, MRI.baseline):
        kept = 100 * np.array([_kept(rate, method) for rate in paced(_RATES, "Acceleration")])
        ends = {"low": kept.min(1).tolist(), "high": kept.max(1).tolist()}
        style = ends if method == MRI.default else {"dashed": True}
        series.append(line(MRI.labels[method], _RATES, kept.mean(1), dots=True, **style))
    title = "Contrast kept; shaded from worst spot to best"
    return Sheet(charts={"lesions": Chart(title, "Acceleration", "Mean, %", series)})


def verdict(settings: Settings) -> Sheet:
    headline = evidence.headline([_without(problem) for problem in _WITHOUT])
    return lesson("verdict", [], found=" ".join([headline, *map(_finding, _WITHOUT)]))


ALL = (silencing, training, lesions, lesion_trend, verdict)


def _without(problem: str) -> Effect:
    return next(x for x in effects(problem) if x.name == _WITHOUT[problem][0])


def _finding(problem: str) -> str:
    return evidence.finding(_without(problem), _WITHOUT[problem][1])


def _runs(effect: Effect) -> str:
    return f"{len(effect.runs)} seeds" if len(effect.runs) > 1 else "one seed"


@remembered
def _silenced(settings: Settings) -> dict[str, Array]:
    measurement, _ = acquisition_of(settings).prepared(served.device())

    def run(*silence: str) -> Array:
        return in_turn(lambda: MRI.network()(measurement, None, silence))[0].abs().cpu().numpy()

    return {"Nothing silenced": run()} | {f"{x} silenced": run(k) for k, x in _SILENCED.items()}


@remembered
def _spectral_scores() -> dict[str, float]:
    scene = scene_of(SceneSettings(scene="marbles"))
    rgb = torch.from_numpy(scene.srgb)[None].to(served.device())

    def score(*silence: str) -> float:
        cube = in_turn(lambda: SPECTRAL.network()(rgb, None, silence), megabytes=150)
        return m3sr.psnr(cube[0].cpu().numpy().clip(0, 1), np.asarray(scene.cube))

    branches = SPECTRAL.network().config.branches
    return {"": score()} | {f"{x.capitalize()} branch silenced": score(x) for x in branches}


@remembered
def _spots() -> Array:
    return lesion.spots_in_tissue(image_of(ImageSettings()), _WITHIN)


def _kept(acceleration: int, method: str) -> Array:
    change = _with_spots(acceleration, True, method) - _with_spots(acceleration, False, method)
    return np.array([lesion.contrast_kept(change, spot) for spot in _spots()])


@remembered
def _with_spots(acceleration: int, present: bool, method: str) -> Array:
    volume = Volume((image_of(ImageSettings()) + present * _spots().sum(0))[None, None])
    # Each Gaussian mask lies within the one before, so a faster acquisition only ever knows less.
    return run_method(acquire(volume, 0, Sampling("gaussian", acceleration)), method).magnitude
