"""The Learn tab. Each lesson's `data` holds the numbers behind its claim, which tests check."""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.ndimage import convolve1d

import hifi
import m3sr
from freqcore import selective_scan
from freqcore.subbands import Subbands, analyse, synthesise
from freqcore.wavelets import haar_ll
from freqlab.page import served
from freqlab.page.cache import remembered
from freqlab.page.panels import Array, log_scale, logarithm, signed_scale
from freqlab.page.scans import Result, ScanSettings, run_method, volume_of
from freqlab.page.sheet import Chart, Panel, Scale, Settings, Sheet, line, view
from hifi.acquisition import Sampling, acquire
from hifi.network.blocks import w_laplacian
from hifi.physics.fourier import crop_centre
from hifi.physics.simulation import unit_range
from hifi.volume import Volume
from m3sr.metrics import colour_difference
from m3sr.physics.colorimetry import RESPONSE, response
from m3sr.physics.illuminants import ILLUMINANTS, illuminant

_INTENSITY = Scale("intensity", 0, 1)
_ROW = 96  # Through the brain.
_LESION = (103, 142, 1.8, -0.3)  # Row, column, radius in pixels, contrast.


class AliasingSettings(Settings):
    keep_every: int = Field(default=2, ge=1, le=6)


class SparsitySettings(Settings):
    keep_percent: float = Field(default=5, ge=0.5, le=30)


class SplitSettings(Settings):
    stripe_cycles: int = Field(default=96, ge=8, le=120)


class ScanStepSettings(Settings):
    step_size: float = Field(default=0.15, ge=0.02, le=1)


class MetamerSettings(Settings):
    hidden_amount: float = Field(default=0.8, ge=-1, le=1)


class LesionSettings(Settings):
    lesion_acceleration: float = Field(default=4, ge=2, le=16)


@view
def aliasing(settings: AliasingSettings) -> Sheet:
    image, step = crop_centre(_head(), (240, 240)), settings.keep_every  # 1 to 6 all divide 240.
    mask = np.arange(240) % step == 120 % step
    kspace = hifi.to_kspace(image) * mask
    folded = np.abs(hifi.reconstruct(kspace, mask, method="zero-filled", device="cpu"))
    scale = log_scale("|k|", float(np.abs(kspace).max()), 4.5)
    copies = (
        f"{step} copies, {240 // step} pixels apart" if step > 1 else "One copy: nothing is lost"
    )
    panels = [
        Panel("The head", image, _INTENSITY),
        Panel(
            "k-space that is kept",
            logarithm(np.abs(kspace), scale),
            scale,
            f"{mask.sum()} of 240 columns",
        ),
        Panel("Its inverse Fourier transform", folded, _INTENSITY, copies),
    ]
    return _lesson("aliasing", panels)


@view
def sparsity(settings: SparsitySettings) -> Sheet:
    image = _head()
    bands = analyse(image, "db2", 3)
    sizes = np.abs(_mosaic(bands))
    least = np.percentile(sizes, 100 - settings.keep_percent)
    kept = Subbands(
        bands.approximation * (np.abs(bands.approximation) >= least),
        [tuple(x * (np.abs(x) >= least) for x in level) for level in bands.details],
    )
    rebuilt, low_share = synthesise(kept, "db2", image.shape), bands.energy_shares()[0]
    scale, psnr = log_scale("|coefficient|", float(sizes.max()), 3), hifi.psnr(rebuilt, image)
    panels = [
        Panel(
            "Three levels of subbands",
            logarithm(sizes, scale),
            scale,
            f"The top-left 1/64 holds {low_share:.0%} of the energy",
        ),
        Panel(
            "The coefficients kept",
            logarithm(np.abs(_mosaic(kept)), scale),
            scale,
            f"The largest {settings.keep_percent:g}%",
        ),
        Panel("The image that they rebuild", rebuilt, _INTENSITY, f"{psnr:.1f} dB"),
    ]
    return _lesson("sparsity", panels, psnr=psnr, low_share=low_share)


@view
def splits(settings: SplitSettings) -> Sheet:
    def stripes(cycles: int) -> Array:
        return np.cos(2 * np.pi * cycles * np.arange(256, dtype=np.float32) / 256)

    def amplitudes(split: Any, cycles: int) -> Array:
        return np.abs(np.fft.rfft(split(np.tile(stripes(cycles), (8, 1)))[4])) / 128

    cycles, tried = settings.stripe_cycles, [c for c in range(8, 121, 4) if c != 64]
    image = (0.6 * _head() + 0.2 + 0.2 * stripes(cycles))[48:144, 80:176]
    panels, series, false = (
        [
            Panel(
                "The head with stripes, close up",
                image,
                _INTENSITY,
                f"{cycles / 256:.2f} cycles per pixel",
            )
        ],
        [],
        {},
    )
    for colour, (name, split) in enumerate(_SPLITS.items()):
        # Halving the size and enlarging again mirrors a frequency f to 1/2 - f.
        kept, false[name] = amplitudes(split, cycles)[[cycles, 128 - cycles]]
        caption = (
            f"keeps {kept:.0%}; false stripes {false[name]:.0%}"
            if cycles != 64
            else "true and false stripes coincide"
        )
        panels.append(Panel(f"{name}: low stream", split(image), _INTENSITY, caption))
        curves = np.array([amplitudes(split, c)[[c, 128 - c]] for c in tried])
        series += [
            line(name, np.divide(tried, 256), curves[:, 0], colour=colour),
            line(f"{name}, false", np.divide(tried, 256), curves[:, 1], colour=colour, dashed=True),
        ]
    chart = Chart(
        "Stripes in the low stream", "Cycles per pixel", "Share of their amplitude", series
    )
    return _lesson("splits", panels, chart, false=false)


@view
def scanning(settings: ScanStepSettings) -> Sheet:
    image = _head()
    low, high = (
        x.reshape(1, -1, 1) for x in w_laplacian(torch.from_numpy(image)[None, :, :, None])
    )
    delta, one = torch.full_like(low, settings.step_size), torch.ones_like(low)
    B = (
        one * -np.expm1(-settings.step_size) / settings.step_size
    )  # So that a flat area keeps its level.
    plain, guided = (
        selective_scan(low, delta, -torch.ones(1, 1), B, C).view(image.shape).numpy()
        for C in (one, 1 + high / (low + 0.05))
    )
    fine = {name: _fine_detail(x, image) for name, x in (("plain", plain), ("guided", guided))}
    panels = [
        Panel("The head", image, _INTENSITY),
        Panel(
            "Its low stream, scanned",
            plain,
            _INTENSITY,
            f"{fine['plain']:.0%} of the finest detail along rows",
        ),
        Panel(
            "The same scan, guided",
            guided,
            _INTENSITY,
            f"{fine['guided']:.0%} of the finest detail along rows",
        ),
    ]
    series = [
        line(name, range(40, 200), x[_ROW, 40:200])
        for name, x in (("The head", image), ("Scanned", plain), ("Guided", guided))
    ]
    return _lesson("scanning", panels, Chart(f"Row {_ROW}", "Column", "Intensity", series), **fine)


@view
def metamers(settings: MetamerSettings) -> Sheet:
    first = 0.42 + 0.12 * np.tanh((m3sr.WAVELENGTHS - 560) / 60)
    ripple, camera = np.cos((m3sr.WAVELENGTHS - 545) * 2 * np.pi / 85), RESPONSE.double().numpy()
    hidden = ripple - camera @ np.linalg.lstsq(camera, ripple)[0]  # The part that RGB cannot see.
    pair = np.stack([first, first + 0.28 * settings.hidden_amount * hidden / np.abs(hidden).max()])
    cube = np.broadcast_to(pair.repeat(48, axis=0), (64, 96, len(first)))
    panels, differences = [], {}
    for light, matrix in (("D65", RESPONSE), ("FL11", response(illuminant("FL11")))):
        rgb = m3sr.render(cube, matrix)
        differences[light] = float(colour_difference(rgb[0, 0], rgb[0, -1]))
        panels.append(
            Panel(
                ILLUMINANTS[light],
                rgb,
                caption=f"Paint A beside paint B. ΔE2000: {differences[light]:.1f}",
            )
        )
    estimate = m3sr.reconstruct(panels[0].values, method=served.m3sr(), device=served.device())
    curves = {
        "Paint A": pair[0],
        "Paint B": pair[1],
        "M3SR for A": estimate[32, 24],
        "M3SR for B": estimate[32, 72],
    }
    series = [
        line(name, m3sr.WAVELENGTHS, y, dashed=name.startswith("M3SR"))
        for name, y in curves.items()
    ]
    return _lesson(
        "metamers",
        panels,
        Chart("Their spectra", "Wavelength (nm)", "Reflectance", series),
        **differences,
    )


@view
def lesion(settings: LesionSettings) -> Sheet:
    healthy, ill = (
        _with_lesion(settings.lesion_acceleration, present) for present in (False, True)
    )
    row, column, _, _ = _LESION
    spot, near = _spot(), np.s_[row - 40 : row + 40, column - 40 : column + 40]
    change, error = ill.magnitude - healthy.magnitude, ill.magnitude - (_head() + spot)
    kept, worst = (
        float((change * spot).sum() / (spot**2).sum()),
        float(np.abs(error[near]).max() / np.abs(spot).max()),
    )
    signed = signed_scale("difference", np.array([0.3]))
    panels = [
        Panel(
            "The truth, close up",
            (_head() + spot)[near],
            _INTENSITY,
            "A dark spot planted in the middle",
        ),
        Panel(
            f"HiFi-Mamba at {settings.lesion_acceleration:g}×",
            ill.magnitude[near],
            _INTENSITY,
            ill.caption,
        ),
        Panel("What the spot changed", change[near], signed, f"{kept:.0%} of its contrast is kept"),
        Panel(
            "Erased and invented",
            error[near],
            signed,
            f"The worst error is {worst:.0%} of the spot's contrast",
        ),
    ]
    return _lesson("lesion", panels, kept=kept, worst=worst)


def _lesson(name: str, panels: list[Panel], chart: Chart | None = None, **data: Any) -> Sheet:
    return Sheet(
        {name: {str(i): panel for i, panel in enumerate(panels)}},
        {name: chart} if chart else {},
        data=data,
    )


def _head() -> Array:
    return unit_range(volume_of(ScanSettings()).data[0, 0])


def _mosaic(bands: Subbands) -> Array:
    mosaic = bands.approximation
    for horizontal, vertical, diagonal in bands.details:
        mosaic = np.block([[mosaic, vertical], [horizontal, diagonal]])
    return mosaic


def _plain_ll(image: Array) -> Array:
    return (
        (haar_ll(torch.tensor(image)[None, :, :, None])[0, :, :, 0] / 2)
        .numpy()
        .repeat(2, 0)
        .repeat(2, 1)
    )


def _w_laplacian(image: Array) -> Array:
    return w_laplacian(torch.tensor(image)[None, :, :, None])[0][0, :, :, 0].numpy()


def _pyramid(image: Array) -> Array:
    """Burt and Adelson's reduce, then expand."""

    def blur(x: Array) -> Array:
        taps = np.array([1, 4, 6, 4, 1]) / 16
        return convolve1d(convolve1d(x, taps, 0, mode="mirror"), taps, 1, mode="mirror")

    spread = np.zeros_like(image)
    spread[::2, ::2] = 4 * blur(image)[::2, ::2]
    return blur(spread)


_SPLITS = {"Plain LL": _plain_ll, "W-Laplacian": _w_laplacian, "Laplacian pyramid": _pyramid}


def _fine_detail(output: Array, image: Array) -> float:
    """The share of the image's detail above 1/4 cycle per pixel, along rows, that is kept."""
    kept, true = (np.fft.rfft(x)[:, image.shape[1] // 4 :] for x in (output, image))
    return float(np.vdot(true, kept).real / np.vdot(true, true).real)


def _spot() -> Array:
    row, column, radius, contrast = _LESION
    y, x = np.ogrid[:256, :256]
    return (contrast * np.exp(-((y - row) ** 2 + (x - column) ** 2) / radius**2)).astype(np.float32)


@remembered(megabytes=50)
def _with_lesion(acceleration: float, present: bool) -> Result:
    volume = Volume((_head() + present * _spot())[None, None])
    return run_method(acquire(volume, 0, Sampling(acceleration=acceleration)), "hifi-mamba")
