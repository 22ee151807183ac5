"""The Spectral tab. Bands, spectra and pins are drawn by static/spectral.js from whole cubes."""

from typing import Literal

import numpy as np
from pydantic import Field

import m3sr
from freqcore import InputError
from freqcore.files.record import Record
from freqlab.jobs import provenance
from freqlab.page import served
from freqlab.page.panels import heat_scale, subband_panels, typical_peak
from freqlab.page.photos import METHOD_LABELS, SceneSettings, estimate_of, scene_of
from freqlab.page.sheet import Chart, Panel, Scale, Sheet, line, view
from m3sr.metrics import angle_map, colour_difference
from m3sr.physics.colorimetry import response
from m3sr.physics.illuminants import ILLUMINANTS, illuminant


class LightSettings(SceneSettings):
    light: str = "A"
    balance: bool = False


class BandSettings(SceneSettings):
    band: int = Field(default=550, ge=400, le=700, multiple_of=10)
    band_of: Literal["estimate", "truth", "error"] = "estimate"
    band_family: str = "haar"
    band_levels: int = Field(default=1, ge=1, le=3)


@view
def photo(settings: SceneSettings) -> Sheet:
    scene = scene_of(settings)
    panel = Panel(
        "Input photo", scene.rgb, caption=f"{scene.rgb.shape[0]} × {scene.rgb.shape[1]}, sRGB"
    )
    return Sheet({"spectral": {"photo": panel}}, text={"spectral_notes": " ".join(scene.notes)})


@view
def cubes(settings: SceneSettings) -> Sheet:
    truth, estimate = scene_of(settings).cube, estimate_of(settings)
    named = {"estimate": estimate.cube}
    if truth is not None:
        named |= {"truth": truth, "baseline": estimate_of(settings, "per-pixel").cube}
    data = {name: np.moveaxis(cube, -1, 0) for name, cube in named.items()}
    peak = min(1.0, typical_peak(estimate.cube[::4, ::4]))
    return Sheet(data=data | {"seconds": estimate.seconds, "peak": peak, "record": _record()})


@view
def against_truth(settings: SceneSettings) -> Sheet:
    truth = _truth(settings)
    estimates = {
        label: estimate_of(settings, m).cube.clip(0, 1) for m, label in METHOD_LABELS.items()
    }
    squares = {label: np.square(cube - truth) for label, cube in estimates.items()}
    errors = {label: np.sqrt(square.mean(-1)) for label, square in squares.items()}
    angles = {label: np.nan_to_num(angle_map(cube, truth)) for label, cube in estimates.items()}
    error_scale, angle_scale = (
        heat_scale("RMSE", *errors.values()),
        heat_scale("degrees", *angles.values()),
    )
    panels: dict[str, Panel | None] = {}
    for label, cube in estimates.items():
        ssim = f" · SSIM {m3sr.ssim(cube, truth):.4f}"
        caption = f"RMSE {m3sr.rmse(cube, truth):.4f} · {m3sr.psnr(cube, truth):.2f} dB{ssim}"
        panels[f"{label} error"] = Panel(f"{label}: error", errors[label], error_scale, caption)
    for label, cube in estimates.items():
        caption = f"mean {m3sr.spectral_angle(cube, truth):.2f}°"
        panels[f"{label} angle"] = Panel(
            f"{label}: spectral angle", angles[label], angle_scale, caption
        )
    series = [
        line(label, m3sr.WAVELENGTHS, np.sqrt(square.mean((0, 1))))
        for label, square in squares.items()
    ]
    return Sheet(
        {"truth": panels},
        {"band_error": Chart("Error in each band", "Wavelength (nm)", "RMSE", series)},
        data={"record": _record()},
    )


@view
def relight(settings: LightSettings) -> Sheet:
    scene, cube = scene_of(settings), estimate_of(settings).cube
    camera, light = (
        response(illuminant(settings.light), settings.balance),
        ILLUMINANTS[settings.light],
    )
    back, relit = m3sr.render(cube), m3sr.render(cube, camera)
    difference = colour_difference(back, scene.rgb)
    caption = f"mean {difference.mean():.3f}, worst {difference.max():.2f}; about 1 is just visible"
    panels: dict[str, Panel | None] = {
        "back": Panel(
            "Estimate, rendered back", back, caption="Under daylight (D65), like the input"
        ),
        "difference": Panel(
            "Difference from the input", difference, Scale("ΔE2000", 0, 2, "inferno"), caption
        ),
        "relit": Panel("Estimate, relit", relit, caption=light),
    }
    if scene.cube is not None:
        true = m3sr.render(scene.cube, camera)
        panels["true"] = Panel(
            "Truth, relit",
            true,
            caption=f"mean ΔE2000 from the estimate {colour_difference(relit, true).mean():.2f}",
        )
    return Sheet({"relight": panels})


@view
def subbands(settings: BandSettings) -> Sheet:
    index = (settings.band - 400) // 10
    image = (
        _truth(settings)[..., index]
        if settings.band_of == "truth"
        else estimate_of(settings).cube[..., index]
    )
    if settings.band_of == "error":
        image = image - _truth(settings)[..., index]
    name = f"{settings.band_of.capitalize()}, {settings.band} nm"
    return Sheet(
        {"band_subbands": subband_panels(image, name, settings.band_family, settings.band_levels)}
    )


def _record() -> Record:
    return provenance("m3sr", served.checkpoints.get("m3sr"))


def _truth(settings: SceneSettings) -> np.typing.NDArray[np.float32]:
    if (truth := scene_of(settings).cube) is None:
        raise InputError(
            "A photo's true spectra are unknown. "
            "Choose an example with known spectra, or upload a cube."
        )
    return truth
