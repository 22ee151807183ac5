"""What the Spectral tab shows. tab.js draws the bands, spectra and pins from whole cubes."""

from dataclasses import replace
from typing import Any

import numpy as np

import m3sr
from freqcore import InputError, NotApplicable
from freqlab.jobs import provenance
from freqlab.lessons import Array
from freqlab.lessons.frequencies import rms
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, Stack, line
from freqlab.tabs import bench
from freqlab.tabs.panels import heat_scale, subband_panels, typical_peak
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import (
    estimate_of,
    of_what,
    preview_of,
    scene_of,
)
from freqlab.tabs.spectral.settings import (
    BandSettings,
    LightSettings,
    SceneSettings,
    ShownBand,
    TruthSettings,
)
from m3sr.metrics import angle_map, colour_difference
from m3sr.physics.camera import SRGB, response_to
from m3sr.physics.illuminants import ILLUMINANTS, illuminant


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


def band(settings: ShownBand) -> Sheet:
    """The band on screen, which arrives long before `cubes`, and what tab.js needs to know."""
    preview, seconds, scale = (
        preview_of(settings),
        estimate_of(settings)[1],
        reflectance_scale(settings),
    )
    cubes, index = _cubes(settings), np.abs(m3sr.WAVELENGTHS - settings.band).argmin()
    data: dict[str, Any] = {
        "planes": {name: Panel(name, cube[..., index], scale) for name, cube in cubes.items()},
        "band": index,
        "scale": scale,
        "seconds": seconds,
        "wavelengths": m3sr.WAVELENGTHS,
        "size": preview.size,
        "block": preview.block[::-1],
        "label": SPECTRAL.labels[SPECTRAL.default],
        "baseline_label": SPECTRAL.labels[SPECTRAL.baseline],
    }
    if "truth" in cubes:
        data["rmse"] = error_by_band(cubes["estimate"] - cubes["truth"])
    return Sheet(data=data)


def cubes(settings: SceneSettings) -> Sheet:
    scale = reflectance_scale(settings)
    return Sheet(data={name: Stack(cube, scale) for name, cube in _cubes(settings).items()})


def _cubes(settings: SceneSettings) -> dict[str, Array]:
    truth = scene_of(settings).cube
    return {"estimate": estimate_of(settings)[0]} | ({} if truth is None else {"truth": truth})


def reflectance_scale(settings: SceneSettings) -> Scale:
    peak = min(1.0, typical_peak(estimate_of(settings)[0][::4, ::4]))
    return Scale("reflectance", 0, peak, "light")


def error_by_band(error: Array) -> Array:
    return rms(error[~np.isnan(error[..., 0])].astype(float), 0)


def against_truth(settings: TruthSettings) -> Sheet:
    truth, of = _truth(settings), of_what(settings)
    cubes, failed = {}, []
    for name in (SPECTRAL.default, settings.spectral_rival):
        try:
            cubes[name] = estimate_of(settings, name)[0].clip(0, 1)
        except NotApplicable as reason:
            failed.append(str(reason))
    errors = {name: rms(cube - truth) for name, cube in cubes.items()}
    angles = {name: angle_map(cube, truth) for name, cube in cubes.items()}
    rmse, degrees = heat_scale("RMSE", *errors.values()), heat_scale("degrees", *angles.values())
    first, second, series = {}, {}, []
    for name, cube in cubes.items():
        label, scores = SPECTRAL.labels[name], m3sr.score(cube, truth)
        ssim = "" if np.isnan(scores.ssim) else f" · SSIM {scores.ssim:.4f}"  # Too small for one.
        caption = f"RMSE {scores.rmse:.4f} · {scores.psnr:.2f} dB{ssim}{of}"
        caption = " · ".join(filter(None, [caption, bench.note_on(SPECTRAL, name)]))
        first[f"{label} error"] = Panel(f"{label}: error", errors[name], rmse, caption)
        title, caption = f"{label}: spectral angle", f"mean {scores.angle:.2f}°{of}"
        second[f"{label} angle"] = Panel(title, angles[name], degrees, caption)
        by_band = error_by_band(cube - truth)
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
    return Sheet(
        {"truth": first | second}, {"band_error": chart}, {"camera_cost": " ".join([*failed, cost])}
    )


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
    method = settings.band_method
    image = (_truth(settings) if source == "truth" else estimate_of(settings, method)[0])[
        ..., index
    ]
    if source == "error":
        image = image - _truth(settings)[..., index]
    name = f"{source.capitalize()}, {m3sr.WAVELENGTHS[index]} nm"
    if method != SPECTRAL.default and source != "truth":
        name = f"{SPECTRAL.labels[method]}: {name.lower()}"
    if np.isnan(image).any():
        raise InputError("The truth has pixels with no data, so it has no wavelet transform.")
    panels = subband_panels(image, name, settings.band_family, settings.band_levels)
    return Sheet({"band_subbands": panels})


ALL = (photo, band, cubes, against_truth, relight, subbands)


def _truth(settings: SceneSettings) -> Array:
    if (truth := scene_of(settings).cube) is None:
        raise InputError("A photo's true spectra are unknown. Choose a scene with known spectra.")
    return truth
