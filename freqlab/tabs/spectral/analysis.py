"""The Spectral tab's error bars, and its maps of angles and bands."""

import numpy as np

import m3sr
from freqlab.lessons import Array
from freqlab.lessons.preview import compressed, region_spectrum
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.server.store import is_upload, upload_path
from freqlab.tabs.panels import heat_scale
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import bounds_of, estimate_of, of_what, preview_of, scene_of
from freqlab.tabs.spectral.settings import MapSettings, PinSettings, SceneSettings
from m3sr.files import read_spectrum
from m3sr.metrics import interval_scores
from m3sr.uncertainty import CAVEAT

_FIRST_POINT = (0.42, 0.38)  # Across and down. tab.js starts there too.


def bounds(settings: SceneSettings) -> Sheet:
    """Both edges of each pixel's interval, for tab.js to shade."""
    weights, shapes = compressed(np.dstack(bounds_of(settings)))
    return Sheet(data={"weights": np.moveaxis(weights, -1, 0), "shapes": shapes.tolist()})


def doubt(settings: PinSettings) -> Sheet:
    scene, (low, high) = scene_of(settings), bounds_of(settings)
    width = (high - low).mean(-1)
    caption = f"mean {width.mean():.3f}"
    if scene.cube is not None:
        inside, _ = interval_scores(low, high, scene.cube)
        caption += f" · holds {inside:.0%} of the true values{of_what(settings)}"
    panel = Panel("Width of the 90% interval", width, heat_scale("reflectance", width), caption)

    place, (estimate, low, high) = _pinned(settings, estimate_of(settings)[0], low, high)
    band = {"low": low.tolist(), "high": high.tolist()}
    series = [line(SPECTRAL.labels[SPECTRAL.default], m3sr.WAVELENGTHS, estimate, **band)]
    for number, other in enumerate(m3sr.metamers(estimate, camera=scene.camera), 1):
        series.append(line(f"Metamer {number}", m3sr.WAVELENGTHS, other, faint=True))
    chart = Chart(
        f"Spectra with exactly the colour of {place}", "Wavelength (nm)", "Reflectance", series
    )
    return Sheet({"doubt": {"width": panel}}, {"plausible": chart}, {"caveat": CAVEAT})


def maps(settings: MapSettings) -> Sheet:
    s, (cube, _) = settings, estimate_of(settings)
    if is_upload(s.reference):
        name, reference = "your spectrum", read_spectrum(upload_path(s.reference))
    else:
        name, (reference,) = _pinned(s, cube)
    title, caption = f"Spectral angle to {name}", "Dark is alike, whatever the brightness"
    angle = Panel(title, None, caption="That spectrum is black, and has no angle.")
    if reference.any():
        angles = m3sr.angle_to(cube, reference)
        angle = Panel(title, angles, heat_scale("degrees", angles), caption)
    nms, ratio = (s.red, s.green, s.blue), m3sr.band_ratio(cube, s.above, s.below)
    known = ratio[np.isfinite(ratio)]
    low, high = np.percentile(known, (1, 99)) if known.size else (0, 1)
    panels = {
        "angle": angle,
        "false": Panel(
            "False colour: {}, {} and {} nm".format(*nms),
            m3sr.false_colour(cube, nms),
            caption="Each band is stretched on its own",
        ),
        "ratio": Panel(
            f"{s.above} nm ÷ {s.below} nm",
            ratio,
            Scale("ratio", low, max(high, low + 1e-3), "inferno"),
            "Teal is too dark to divide by" * (known.size < ratio.size),
        ),
    }
    return Sheet({"maps": panels})


def _pinned(settings: PinSettings, *cubes: Array) -> tuple[str, list[Array]]:
    """What to call the last pin, and the mean spectrum of each of the preview's cubes there."""
    preview = preview_of(settings)
    (height, width), (down, across) = preview.size, preview.block
    pins = [pin for pin in settings.places if pin[0] < width and pin[1] < height]
    start = (int(_FIRST_POINT[0] * width), int(_FIRST_POINT[1] * height), 1, 1)
    x, y, w, h = pins[-1] if pins else start
    left, top = min(x // across, cubes[0].shape[1] - 1), min(y // down, len(cubes[0]) - 1)
    box = (left, top, max(1, w // across), max(1, h // down))
    return f"{'the pin at ' * bool(pins)}({x}, {y})", [region_spectrum(c, *box)[0] for c in cubes]


ALL = (bounds, doubt, maps)
