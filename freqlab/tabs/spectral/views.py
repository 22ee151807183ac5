"""What the Spectral tab shows. tab.js draws the bands, spectra and pins from whole cubes."""

import numpy as np

import m3sr
from freqcore import InputError
from freqcore.files.record import Record
from freqlab.jobs import provenance
from freqlab.lessons import Array
from freqlab.lessons.frequencies import rms
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.tabs import served
from freqlab.tabs.panels import heat_scale, subband_panels, typical_peak
from freqlab.tabs.spectral.current import estimate_of, scene_of
from freqlab.tabs.spectral.settings import METHODS, BandSettings, LightSettings, SceneSettings
from m3sr.metrics import angle_map, colour_difference
from m3sr.physics.colorimetry import response
from m3sr.physics.illuminants import ILLUMINANTS, illuminant


def photo(settings: SceneSettings) -> Sheet:
    scene = scene_of(settings)
    height, width, _ = scene.rgb.shape
    panel = Panel("Input photo", scene.rgb, caption=f"{height} × {width}, sRGB")
    return Sheet({"spectral": {"photo": panel}}, text={"spectral_notes": " ".join(scene.notes)})


def cubes(settings: SceneSettings) -> Sheet:
    truth, (estimate, seconds) = scene_of(settings).cube, estimate_of(settings)
    named = {"estimate": estimate}
    if truth is not None:
        named |= {"truth": truth, "baseline": estimate_of(settings, "per-pixel")[0]}
    data = {name: np.moveaxis(cube, -1, 0) for name, cube in named.items()}
    facts = {"peak": min(1.0, typical_peak(estimate[::4, ::4])), "record": _record()}
    return Sheet(data=data | facts | {"seconds": seconds, "wavelengths": m3sr.WAVELENGTHS.tolist()})


def against_truth(settings: SceneSettings) -> Sheet:
    truth = _truth(settings)
    cubes = {label: estimate_of(settings, name)[0].clip(0, 1) for name, label in METHODS.items()}
    errors = {label: rms(cube - truth) for label, cube in cubes.items()}
    angles = {label: np.nan_to_num(angle_map(cube, truth)) for label, cube in cubes.items()}
    rmse, degrees = heat_scale("RMSE", *errors.values()), heat_scale("degrees", *angles.values())
    first, second, series = {}, {}, []
    for label, cube in cubes.items():
        scores = m3sr.score(cube, truth)
        caption = f"RMSE {scores.rmse:.4f} · {scores.psnr:.2f} dB · SSIM {scores.ssim:.4f}"
        first[f"{label} error"] = Panel(f"{label}: error", errors[label], rmse, caption)
        title, caption = f"{label}: spectral angle", f"mean {scores.angle:.2f}°"
        second[f"{label} angle"] = Panel(title, angles[label], degrees, caption)
        series.append(line(label, m3sr.WAVELENGTHS, rms(cube - truth, (0, 1))))
    chart = Chart("Error in each band", "Wavelength (nm)", "RMSE", series)
    return Sheet({"truth": first | second}, {"band_error": chart}, data={"record": _record()})


def relight(settings: LightSettings) -> Sheet:
    scene, (cube, _) = scene_of(settings), estimate_of(settings)
    camera = response(illuminant(settings.light), settings.balance)
    back, relit = m3sr.render(cube), m3sr.render(cube, camera)
    difference, scale = colour_difference(back, scene.rgb), Scale("ΔE2000", 0, 2, "inferno")
    caption = f"mean {difference.mean():.3f}, worst {difference.max():.2f}; about 1 is just visible"
    panels = {
        "back": Panel("Estimate, rendered back", back, caption="Under daylight, like the input"),
        "difference": Panel("Difference from the input", difference, scale, caption),
        "relit": Panel("Estimate, relit", relit, caption=ILLUMINANTS[settings.light]),
    }
    if scene.cube is not None:
        true = m3sr.render(scene.cube, camera)
        caption = f"mean ΔE2000 from the estimate {colour_difference(relit, true).mean():.2f}"
        panels["true"] = Panel("Truth, relit", true, caption=caption)
    return Sheet({"relight": panels})


def subbands(settings: BandSettings) -> Sheet:
    index, source = np.abs(m3sr.WAVELENGTHS - settings.band).argmin(), settings.band_of
    image = (_truth(settings) if source == "truth" else estimate_of(settings)[0])[..., index]
    if source == "error":
        image = image - _truth(settings)[..., index]
    name = f"{source.capitalize()}, {m3sr.WAVELENGTHS[index]} nm"
    panels = subband_panels(image, name, settings.band_family, settings.band_levels)
    return Sheet({"band_subbands": panels})


ALL = (photo, cubes, against_truth, relight, subbands)


def _record() -> Record:
    return provenance(served.M3SR, served.checkpoints.get(served.M3SR))


def _truth(settings: SceneSettings) -> Array:
    if (truth := scene_of(settings).cube) is None:
        raise InputError("A photo's true spectra are unknown. Choose a scene with known spectra.")
    return truth
