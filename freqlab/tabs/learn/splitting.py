"""Steps 1 to 3: low and high frequencies, what a scanner does to them, and how to split them."""

import numpy as np
from skimage.color import rgb2gray
from skimage.transform import downscale_local_mean

import hifi
from freqcore.bundled import bundled
from freqlab.lessons import Array, bands
from freqlab.lessons.aliasing import skip_columns, unfold
from freqlab.lessons.lesion import spot
from freqlab.lessons.places import holding, mosaic
from freqlab.lessons.splits import SPLITS, WIDTH, response, stripes
from freqlab.server.cache import remembered
from freqlab.server.settings import menu, slider
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.tabs.learn.common import (
    ACCELERATION,
    ImageSettings,
    grey,
    has_truth,
    image_of,
    lesson,
    relative_error,
    signed,
)
from freqlab.tabs.panels import log_panel, log_scale, signed_scale, typical_peak
from hifi.physics.fourier import crop_centre
from m3sr.files import read_photo

_OTHERS = {"chelsea": "A cat", "astronaut": "An astronaut", "coffee": "A cup of coffee"}
_FOLDABLE = 240  # A side that 1 to 6 all divide.
_LOW = 0.03  # Cycles per pixel: well within the centre that a scanner keeps.
_NOISE = 0.003
_CYCLES = range(8, 121, 4)
_FAR = 8  # How many times smaller the hybrid looks from afar.


class CutSettings(ImageSettings):
    cut: float = slider("Cut, in cycles per pixel", 0.06, 0.01, 0.3, 0.01)


class HybridSettings(ImageSettings):
    other: str = menu("High frequencies of", _OTHERS)
    hybrid_cut: float = slider("Cut, in cycles per pixel", 0.04, 0.01, 0.15, 0.01)


class AliasingSettings(ImageSettings):
    keep_every: int = slider("Keep one column in", 3, 1, 6, 1)


class CentreSettings(ImageSettings):
    centre_columns: int = slider("Columns kept to each side of the middle", 12, 0, 48, 2)


class UnfoldSettings(ImageSettings):
    coil_count: int = slider("Coils", 8, 1, 12, 1)


class SpotSettings(ImageSettings):
    spot_x: int = slider("Spot, across", 60, 4, 96, 1, unit="%")
    spot_y: int = slider("Spot, down", 35, 4, 96, 1, unit="%")


class SplitSettings(ImageSettings):
    stripe_cycles: int = slider("Stripes across", 96, _CYCLES[0], _CYCLES[-1], _CYCLES.step)


def low_high(settings: CutSettings) -> Sheet:
    image = image_of(settings)
    low, high = bands.split(image, settings.cut)
    count, energy = bands.shares_below(image, settings.cut)
    sizes = [downscale_local_mean(np.abs(hifi.to_kspace(x)), 2) for x in (image, low, high)]
    scale = log_scale("size", float(sizes[0].max()), 4)
    panels = [
        grey("The image", image, "" if has_truth(settings) else "An example: yours has no truth"),
        grey("= its low frequencies", low, "Shapes and brightness"),
        signed("+ its high frequencies", high, "Edges and texture. Grey is zero"),
        log_panel("Its Fourier transform", sizes[0], scale, "Low frequencies lie in the middle"),
        log_panel("= the disc", sizes[1], scale, f"{count:.1%} of the frequencies"),
        log_panel("+ the rest", sizes[2], scale, f"{1 - count:.1%} of the frequencies"),
    ]
    found = f"The {count:.1%} of frequencies below the cut hold {energy:.1%} of the energy."
    answer = "most" if energy > 0.75 else "half" if energy > 0.25 else "little"
    return lesson("low_high", panels, asks=f"{count:.1%}", found=found, answer=answer)


def hybrid(settings: HybridSettings) -> Sheet:
    image, other = image_of(settings), _photo(settings.other)
    mixed = bands.hybrid(image, other, settings.hybrid_cut)
    small = [downscale_local_mean(x, _FAR) for x in (mixed, image, other)]
    own, theirs = (bands.likeness(small[0], x) for x in small[1:])
    panels = [
        grey("Low frequencies from this", image),
        grey("High frequencies from this", other),
        grey("Their sum, close up", mixed),
        grey("The same sum, from afar", np.pad(small[0], 112), f"{_FAR} times smaller"),
    ]
    found = (
        f"From afar, its correlation is {own:.2f} with the MR image, "
        f"and {theirs:.2f} with the photo."
    )
    return lesson("hybrid", panels, found=found, answer="low" if own > theirs else "high")


def aliasing(settings: AliasingSettings) -> Sheet:
    image, step = image_of(settings, _FOLDABLE), settings.keep_every
    (kspace, folded), apart = skip_columns(image, step), _FOLDABLE // step
    copies = f"{step} copies, {apart} pixels apart" if step > 1 else "One copy: nothing is lost"
    panels = [
        grey("The image", image),
        _kspace_panel(kspace),
        grey("Its inverse transform", folded, copies),
    ]
    return lesson("aliasing", panels, asks=str(step))


def damage(settings: CentreSettings) -> Sheet:
    image = image_of(settings, _FOLDABLE)
    kspace, folded = skip_columns(image, ACCELERATION, settings.centre_columns)
    parts, true = bands.split(folded, _LOW), bands.split(image, _LOW)
    low, high = map(relative_error, parts, true)
    panels = [
        _kspace_panel(kspace),
        grey("The true low part", true[0]),
        signed("The true high part", true[1]),
        grey("The zero-filled image", folded),
        grey("Its low part", parts[0], f"{low:.1%} error"),
        signed("Its high part", parts[1], f"{high:.1%} error"),
    ]
    found = f"The low part is off by {low:.1%} of its own size, and the high part by {high:.0%}."
    answer = "high" if high > 2 * low else "low" if low > 2 * high else "both"
    return lesson("damage", panels, found=found, answer=answer, low=low, high=high)


def unfolding(settings: UnfoldSettings) -> Sheet:
    image, count = image_of(settings, _FOLDABLE), settings.coil_count
    seen, folded, solved = map(np.abs, unfold(image, ACCELERATION, count, _NOISE))
    scale, across = Scale("signal", 0, typical_peak(seen)), count // 2
    fainter = Scale("folded signal", 0, typical_peak(folded[0]))
    growth = float(np.sqrt(np.mean((solved - image) ** 2))) / _NOISE
    panels = [
        Panel("What coil 1 sees", seen[0], scale, f"One of {count}, simulated"),
        Panel(f"What coil {across + 1} sees", seen[across], scale),
        Panel("Coil 1, with columns skipped", folded[0], fainter, "Shown brighter"),
        grey("Solved from all the coils", solved, f"{hifi.psnr(solved, image):.1f} dB"),
    ]
    found = f"The error is {growth:.0f} times the noise in one sample."
    if count < ACCELERATION:
        found = f"With fewer than {ACCELERATION} coils there are too few equations: ghosts remain."
    return lesson("unfolding", panels, found=found, growth=growth)


def places(settings: SpotSettings) -> Sheet:
    image = image_of(settings, 128)
    row, column = (share * len(image) // 100 for share in (settings.spot_y, settings.spot_x))
    added = spot(image.shape, row, column, 1.5, -0.8 if image[row, column] > 0.5 else 0.8)
    waves, wavelets, whole = hifi.to_kspace(added), mosaic(added, 1), mosaic(image + added, 1)
    counts = {"fourier": holding(waves), "wavelet": holding(wavelets)}
    spread = {name: f"Spread over {count:,} of {image.size:,}" for name, count in counts.items()}
    sizes = Scale("size", 0, 0.3 * float(np.abs(wavelets).max()), "inferno")
    shown = 4 * np.abs(whole)
    shown[:64, :64] /= 8
    panels = [
        grey("The image, with a spot added", image + added, "Click to move the spot"),
        grey("Its four subbands", shown, "LL at the top left; details brightened"),
        Panel(
            "Fourier coefficients changed",
            waves.real,
            signed_scale("real part", waves.real),
            spread["fourier"],
        ),
        Panel("Wavelet coefficients changed", np.abs(wavelets), sizes, spread["wavelet"]),
    ]
    found = "99% of the change lies in {wavelet} wavelet coefficients, or {fourier:,} of Fourier's."
    return lesson("places", panels, found=found.format(**counts), counts=counts)


def splits(settings: SplitSettings) -> Sheet:
    cycles, tried = settings.stripe_cycles, np.setdiff1d(_CYCLES, WIDTH // 4)
    image = (0.6 * image_of(settings) + 0.2 + 0.2 * stripes(cycles))[48:144, 80:176]
    frequency, series, false = f"{cycles / WIDTH:.2f} cycles per pixel", [], {}
    panels = [grey("Close up, with stripes", image, frequency)]
    for colour, (name, split) in enumerate(SPLITS.items()):
        kept, false[name] = response(split, cycles)
        caption = f"True {kept:.0%}, false {false[name]:.0%}"
        if cycles == WIDTH // 4:
            caption = "True and false coincide"
        panels.append(grey(name, split(image), caption))
        true, mirrored = np.transpose([response(split, each) for each in tried])
        series.append(line(name, tried / WIDTH, true, colour=colour))
        series.append(line(f"{name}, false", tried / WIDTH, mirrored, colour=colour, dashed=True))
    chart = Chart("Stripes in the low part", "Cycles per pixel", "Share of amplitude", series)
    return lesson("splits", panels, chart, false=false, marker=cycles / WIDTH)


ALL = (low_high, hybrid, aliasing, damage, unfolding, places, splits)


def _kspace_panel(kspace: Array) -> Panel:
    size = np.abs(kspace)
    caption = f"{np.count_nonzero(size.any(0))} of {size.shape[1]} columns"
    return log_panel("k-space that is kept", size, log_scale("size", size.max(), 4.5), caption)


@remembered
def _photo(name: str) -> Array:
    photo = rgb2gray(read_photo(bundled("assets") / f"photos/{name}.png"))
    return bands.squared(crop_centre(photo, (min(photo.shape),) * 2))
