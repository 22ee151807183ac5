"""What the Spectral tab shows. tab.js draws the bands, spectra and pins from whole cubes."""

from dataclasses import replace
from typing import Any

import numpy as np

import m3sr
from freqcore import InputError
from freqlab.jobs import provenance
from freqlab.lessons import Array
from freqlab.lessons.frequencies import rms
from freqlab.lessons.preview import region_spectrum
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.tabs.panels import heat_scale, subband_panels, typical_peak
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import (
    estimate_of,
    full_size,
    interval_round,
    of_what,
    preview_of,
    run_method,
    scene_of,
)
from freqlab.tabs.spectral.settings import (
    BandSettings,
    LightSettings,
    PinSettings,
    SceneSettings,
    TruthSettings,
)
from m3sr.metrics import angle_map, colour_difference
from m3sr.physics.camera import SRGB, response_to
from m3sr.physics.illuminants import ILLUMINANTS, illuminant
from m3sr.scene import Scene

_COMPARED = (SPECTRAL.default, SPECTRAL.baseline)
_MOST_BOUNDED = 250_000  # Pixels.


def photo(settings: SceneSettings) -> Sheet:
    preview = preview_of(settings)
    scene, size = preview.scene, "{} × {}".format(*preview.size)
    notes, caption = list(scene.notes), f"{size}, {'linear' if scene.camera else 'sRGB'}"
    if scene.cube is not None and np.isnan(scene.cube[..., 0]).any():
        notes.append("Teal marks pixels with no data.")
    if preview.reduced:
        caption = "{}, previewed at {} × {}".format(size, *scene.rgb.shape)
        notes.append(
            "Pictures, curves and scores here are of a smaller preview, so they differ from the "
            "export's. Pins are in the photo's own pixels, and their CSV is computed at full size."
        )
    title = "Input, as it would look in daylight" if scene.camera else "Input photo"
    panels = {"photo": Panel(title, scene.srgb, caption=caption)}
    return Sheet({"spectral": panels}, text={"spectral_notes": " ".join(notes)})


def cubes(settings: SceneSettings) -> Sheet:
    preview, (estimate, seconds) = preview_of(settings), estimate_of(settings)
    named = {"estimate": estimate}
    if (truth := preview.scene.cube) is not None:
        named |= {"truth": truth, "baseline": estimate_of(settings, SPECTRAL.baseline)[0]}
    data = {name: np.moveaxis(cube, -1, 0) for name, cube in named.items()} | {
        "peak": min(1.0, typical_peak(estimate[::4, ::4])),
        "seconds": seconds,
        "wavelengths": m3sr.WAVELENGTHS.tolist(),
        "size": preview.size,
        "block": preview.block[::-1],
        "label": SPECTRAL.labels[SPECTRAL.default],
        "baseline_label": SPECTRAL.labels[SPECTRAL.baseline],
    }
    return Sheet(data=data)


def pinned(settings: PinSettings) -> Sheet:
    """The pins' spectra, from the cubes that an export would hold."""
    reduced, series = preview_of(settings).reduced, []
    scene = full_size(settings) if reduced else scene_of(settings)

    def add(label: str, cube: Array, record: dict[str, Any]) -> None:
        for number, pin in enumerate(settings.places, 1):
            mean, spread = region_spectrum(cube, *pin)
            place = dict(zip(("x", "y", "width", "height"), pin, strict=True))
            style: dict[str, Any] = {"spread": spread.tolist(), "record": place | record}
            if record["method"] == SPECTRAL.default:
                style |= _mean_bounds(scene, cube, *pin)
            series.append(line(f"{number}: {label}", m3sr.WAVELENGTHS, mean, **style))

    for name in [SPECTRAL.default] if scene.cube is None else _COMPARED:
        cube, _ = (
            run_method(scene.rgb, name, scene.camera) if reduced else estimate_of(settings, name)
        )
        add(SPECTRAL.labels[name], cube, provenance(SPECTRAL[name]))
        del cube  # Before the next is made.
    if scene.cube is not None:
        add("truth", scene.cube, {"method": "truth"})
    return Sheet(charts={"spectrum": Chart("Pins", "Wavelength (nm)", "Reflectance", series)})


def _mean_bounds(scene: Scene, cube: Array, x: int, y: int, w: int, h: int) -> dict[str, Any]:
    """The interval's edges, averaged over a pin. A large one is sampled, to bound the memory."""
    step = max(1, round((w * h / _MOST_BOUNDED) ** 0.5))
    box = np.s_[y : y + h : step, x : x + w : step]
    if not cube[box].size:
        return {}
    low, high = interval_round(cube[box], replace(scene, rgb=scene.rgb[box]))
    return {"low": low.mean((0, 1)).tolist(), "high": high.mean((0, 1)).tolist()}


def against_truth(settings: TruthSettings) -> Sheet:
    truth, of = _truth(settings), of_what(settings)
    compared = (SPECTRAL.default, settings.spectral_rival)
    cubes = {name: estimate_of(settings, name)[0].clip(0, 1) for name in compared}
    errors = {name: rms(cube - truth) for name, cube in cubes.items()}
    angles = {name: angle_map(cube, truth) for name, cube in cubes.items()}
    rmse, degrees = heat_scale("RMSE", *errors.values()), heat_scale("degrees", *angles.values())
    first, second, series = {}, {}, []
    for name, cube in cubes.items():
        label, scores = SPECTRAL.labels[name], m3sr.score(cube, truth)
        ssim = "" if np.isnan(scores.ssim) else f" · SSIM {scores.ssim:.4f}"  # Too small for one.
        caption = f"RMSE {scores.rmse:.4f} · {scores.psnr:.2f} dB{ssim}{of}"
        first[f"{label} error"] = Panel(f"{label}: error", errors[name], rmse, caption)
        title, caption = f"{label}: spectral angle", f"mean {scores.angle:.2f}°{of}"
        second[f"{label} angle"] = Panel(title, angles[name], degrees, caption)
        by_band = rms((cube - truth)[~np.isnan(errors[name])], 0)
        series.append(
            line(label + of, m3sr.WAVELENGTHS, by_band, record=provenance(SPECTRAL[name]))
        )
    chart = Chart("Error in each band", "Wavelength (nm)", "RMSE", series)
    cost = "Choose a camera or a light above, to see what it costs."
    if scene_of(settings).camera:
        plain = SceneSettings.read(
            settings.model_dump(exclude={"camera", "lamp", "patch", "chart"})
        )
        here, there = (m3sr.psnr(estimate_of(s)[0].clip(0, 1), truth) for s in (settings, plain))
        cost = f"Taken this way, {here:.2f} dB{of}; from sRGB in daylight, {there:.2f} dB."
    return Sheet({"truth": first | second}, {"band_error": chart}, {"camera_cost": cost})


def relight(settings: LightSettings) -> Sheet:
    scene, (cube, _) = scene_of(settings), estimate_of(settings)
    camera = m3sr.Camera.srgb(illuminant(settings.light), settings.balance)
    seen = response_to(cube, scene.camera or SRGB).clip(0, scene.rgb.max())
    back = replace(scene, rgb=seen).srgb if scene.camera else m3sr.render(cube)
    relit = m3sr.render(cube, camera)
    difference, scale = colour_difference(back, scene.srgb), Scale("ΔE2000", 0, 2, "inferno")
    caption = f"mean {difference.mean():.3f}, worst {difference.max():.2f}; about 1 is just visible"
    panels = {
        "back": Panel(
            "Estimate, rendered back", back, caption="Through the input's camera and light"
        ),
        "difference": Panel("Difference: zero by construction", difference, scale, caption),
        "relit": Panel("Estimate, relit", relit, caption=ILLUMINANTS[settings.light]),
    }
    if scene.cube is not None:
        true = m3sr.render(scene.cube, camera)
        known = ~np.isnan(true[..., 0])
        apart = colour_difference(relit[known], true[known]).mean()
        caption = f"mean ΔE2000{of_what(settings)} from the estimate {apart:.2f}"
        panels["true"] = Panel("Truth, relit", np.nan_to_num(true), caption=caption)
    return Sheet({"relight": panels})


def subbands(settings: BandSettings) -> Sheet:
    index, source = np.abs(m3sr.WAVELENGTHS - settings.band).argmin(), settings.band_of
    image = (_truth(settings) if source == "truth" else estimate_of(settings)[0])[..., index]
    if source == "error":
        image = image - _truth(settings)[..., index]
    name = f"{source.capitalize()}, {m3sr.WAVELENGTHS[index]} nm"
    if np.isnan(image).any():
        raise InputError("The truth has pixels with no data, so it has no wavelet transform.")
    panels = subband_panels(image, name, settings.band_family, settings.band_levels)
    return Sheet({"band_subbands": panels})


ALL = (photo, cubes, pinned, against_truth, relight, subbands)


def _truth(settings: SceneSettings) -> Array:
    if (truth := scene_of(settings).cube) is None:
        raise InputError("A photo's true spectra are unknown. Choose a scene with known spectra.")
    return truth
