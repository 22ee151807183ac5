"""The lessons' pictures. Each one's `data` holds the numbers behind its claim, for tests."""

from typing import Any

import numpy as np

import hifi
import m3sr
from freqcore.subbands import analyse, synthesise
from freqlab.lessons import Array
from freqlab.lessons.aliasing import skip_columns
from freqlab.lessons.lesion import contrast_kept, spot
from freqlab.lessons.metamers import paints
from freqlab.lessons.scanning import fine_detail, scan_low_stream
from freqlab.lessons.sparsity import keep_largest, mosaic
from freqlab.lessons.splits import SPLITS, WIDTH, response, stripes
from freqlab.server.cache import remembered
from freqlab.server.settings import Settings, slider
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.tabs.mri.current import Result, run_method, volume_of
from freqlab.tabs.mri.settings import AcquisitionSettings
from freqlab.tabs.panels import log_panel, log_scale, signed_scale
from freqlab.tabs.served import MRI, SPECTRAL
from freqlab.tabs.spectral import current as spectral
from hifi.acquisition import Sampling, acquire
from hifi.physics.fourier import crop_centre
from hifi.physics.simulation import unit_range
from hifi.volume import Volume
from m3sr.metrics import colour_difference
from m3sr.physics.camera import SRGB, Camera
from m3sr.physics.illuminants import ILLUMINANTS, illuminant

_ROW = 96  # Through the brain.
_CYCLES = range(8, 121, 4)
_SPOT = spot((256, 256), row=103, column=142, radius=1.8, contrast=-0.3)
_NEAR_SPOT = np.s_[63:143, 102:182]


class AliasingSettings(Settings):
    keep_every: int = slider("Keep one column in", 2, 1, 6, 1)


class SparsitySettings(Settings):
    keep_percent: float = slider("Coefficients kept", 5, 0.5, 30, 0.5, unit="%")


class SplitSettings(Settings):
    stripe_cycles: int = slider("Stripes across", 96, _CYCLES[0], _CYCLES[-1], _CYCLES.step)


class ScanSettings(Settings):
    step_size: float = slider("Step size Δ", 0.15, 0.02, 1, 0.01)


class MetamerSettings(Settings):
    hidden_amount: float = slider("Hidden ripple in paint B", 0.8, -1, 1, 0.05)


class LesionSettings(Settings):
    lesion_acceleration: float = slider("Acceleration", 4, 2, 16, 1, unit="×")


def aliasing(settings: AliasingSettings) -> Sheet:
    image, step = crop_centre(_head(), (240, 240)), settings.keep_every  # 1 to 6 all divide 240.
    kspace, folded = skip_columns(image, step)
    scale, apart = log_scale("|k|", float(np.abs(kspace).max()), 4.5), 240 // step
    kept = log_panel("k-space that is kept", np.abs(kspace), scale, f"{apart} of 240 columns")
    copies = f"{step} copies, {apart} pixels apart" if step > 1 else "One copy: nothing is lost"
    panels = [
        _grey("The head", image),
        kept,
        _grey("Its inverse Fourier transform", folded, copies),
    ]
    return _lesson("aliasing", panels)


def sparsity(settings: SparsitySettings) -> Sheet:
    image, percent = _head(), settings.keep_percent
    kept = keep_largest(bands := analyse(image, "db2", 3), percent)
    rebuilt, low_share = synthesise(kept, "db2", image.shape), bands.energy_shares()[0]
    scale, psnr = log_scale("|coefficient|", mosaic(bands).max(), 3), hifi.psnr(rebuilt, image)
    energy = f"The top-left 1/64 holds {low_share:.0%} of the energy"
    panels = [
        log_panel("Three levels of subbands", mosaic(bands), scale, energy),
        log_panel("The coefficients kept", mosaic(kept), scale, f"The largest {percent:g}%"),
        _grey("The image that they rebuild", rebuilt, f"{psnr:.1f} dB"),
    ]
    return _lesson("sparsity", panels, psnr=psnr, low_share=low_share)


def splits(settings: SplitSettings) -> Sheet:
    cycles, tried = settings.stripe_cycles, np.setdiff1d(_CYCLES, WIDTH // 4)
    image = (0.6 * _head() + 0.2 + 0.2 * stripes(cycles))[48:144, 80:176]
    frequency, series, false = f"{cycles / WIDTH:.2f} cycles per pixel", [], {}
    panels = [_grey("The head with stripes, close up", image, frequency)]
    for colour, (name, split) in enumerate(SPLITS.items()):
        kept, false[name] = response(split, cycles)
        caption = f"keeps {kept:.0%}; false stripes {false[name]:.0%}"
        if cycles == WIDTH // 4:
            caption = "true and false stripes coincide"
        panels.append(_grey(f"{name}: low stream", split(image), caption))
        true, mirrored = np.transpose([response(split, each) for each in tried])
        series.append(line(name, tried / WIDTH, true, colour=colour))
        series.append(line(f"{name}, false", tried / WIDTH, mirrored, colour=colour, dashed=True))
    chart = Chart("Stripes in the low stream", "Cycles per pixel", "Share of amplitude", series)
    return _lesson("splits", panels, chart, false=false)


def scanning(settings: ScanSettings) -> Sheet:
    image, detail = _head(), "{:.0%} of the finest detail along rows"
    plain, guided = (scan_low_stream(image, settings.step_size, guided=x) for x in (False, True))
    fine = {"plain": fine_detail(plain, image), "guided": fine_detail(guided, image)}
    panels = [
        _grey("The head", image),
        _grey("Its low stream, scanned", plain, detail.format(fine["plain"])),
        _grey("The same scan, guided", guided, detail.format(fine["guided"])),
    ]
    rows = {"The head": image, "Scanned": plain, "Guided": guided}
    series = [line(name, range(40, 200), x[_ROW, 40:200]) for name, x in rows.items()]
    return _lesson("scanning", panels, Chart(f"Row {_ROW}", "Column", "Intensity", series), **fine)


def metamers(settings: MetamerSettings) -> Sheet:
    pair, panels, differences = paints(settings.hidden_amount), [], {}
    cube = np.tile(pair.repeat(48, axis=0), (64, 1, 1))
    lights = {"D65": SRGB, "FL11": Camera.srgb(illuminant("FL11"))}
    for light, camera in lights.items():
        rgb = m3sr.render(cube, camera)
        differences[light] = float(colour_difference(rgb[0, 0], rgb[0, -1]))
        caption = f"Paint A beside paint B. ΔE2000: {differences[light]:.1f}"
        panels.append(Panel(ILLUMINANTS[light], rgb, caption=caption))
    estimates = spectral.run_method(m3sr.render(cube), SPECTRAL.default)[0][32, [24, 72]]
    series = [line(f"Paint {'AB'[i]}", m3sr.WAVELENGTHS, y) for i, y in enumerate(pair)]
    label = SPECTRAL.labels[SPECTRAL.default]
    for paint, y in zip("AB", estimates, strict=True):
        series.append(line(f"{label} for {paint}", m3sr.WAVELENGTHS, y, dashed=True))
    chart = Chart("Their spectra", "Wavelength (nm)", "Reflectance", series)
    return _lesson("metamers", panels, chart, **differences)


def lesion(settings: LesionSettings) -> Sheet:
    rate, truth = settings.lesion_acceleration, (_head() + _SPOT)[_NEAR_SPOT]
    healthy, ill = _with_lesion(rate, False), _with_lesion(rate, True)
    change, error = ill.magnitude - healthy.magnitude, ill.magnitude[_NEAR_SPOT] - truth
    kept, worst = contrast_kept(change, _SPOT), float(np.abs(error).max() / np.abs(_SPOT).max())
    signed = signed_scale("difference", _SPOT.min())
    survives = f"{kept:.0%} of its contrast is kept"
    invented = f"The worst error is {worst:.0%} of the spot's contrast"
    panels = [
        _grey("The truth, close up", truth, "A dark spot planted in the middle"),
        _grey(f"{MRI.labels[MRI.default]} at {rate:g}×", ill.magnitude[_NEAR_SPOT], ill.caption),
        Panel("What the spot changed", change[_NEAR_SPOT], signed, survives),
        Panel("Erased and invented", error, signed, invented),
    ]
    return _lesson("lesion", panels, kept=kept, worst=worst)


ALL = (aliasing, sparsity, splits, scanning, metamers, lesion)


def _lesson(name: str, panels: list[Panel], chart: Chart | None = None, **data: Any) -> Sheet:
    numbered = {str(i): panel for i, panel in enumerate(panels)}
    return Sheet({name: numbered}, {name: chart} if chart else {}, data=data)


def _grey(title: str, image: Array, caption: str = "") -> Panel:
    return Panel(title, image, Scale("intensity", 0, 1), caption)


def _head() -> Array:
    return unit_range(volume_of(AcquisitionSettings()).data[0, 0])


@remembered(megabytes=50)
def _with_lesion(acceleration: float, present: bool) -> Result:
    volume = Volume((_head() + present * _SPOT)[None, None])
    return run_method(acquire(volume, 0, Sampling(acceleration=acceleration)), MRI.default)
