"""The Spectral tab's error bars, and its maps of angles and bands."""

import numpy as np

import m3sr
from freqlab.lessons import Array
from freqlab.lessons.preview import Box, region_spectrum
from freqlab.server.cache import remembered
from freqlab.server.memory import MB
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.server.store import is_upload, upload_path
from freqlab.server.workers import in_turn
from freqlab.tabs.panels import heat_scale
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import estimate_of, of_what, preview_of, scene_of
from freqlab.tabs.spectral.pins import mean_bounds
from freqlab.tabs.spectral.settings import MapSettings, PinSettings, SceneSettings
from m3sr.files import read_spectrum
from m3sr.metrics import interval_scores
from m3sr.uncertainty import CAVEAT

_FIRST_POINT = (0.42, 0.38)  # Across and down. tab.js starts there too.


def doubt(settings: PinSettings) -> Sheet:
    scene, cube = scene_of(settings), estimate_of(settings)[0]
    width, inside = _widths(SceneSettings.part_of(settings))
    caption = f"mean {width.mean():.3f}"
    if inside is not None:
        caption += f" · holds {inside:.0%} of the true values{of_what(settings)}"
    panel = Panel("Width of the 90% interval", width, heat_scale("reflectance", width), caption)

    place, box = last_pin(settings)
    estimate, band = region_spectrum(cube, *box)[0], mean_bounds(scene, cube, *box)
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
        name, box = last_pin(s)
        reference = region_spectrum(cube, *box)[0]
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


@remembered
def _widths(settings: SceneSettings) -> tuple[Array, float | None]:
    """The interval's mean width at each pixel, and the share of the true values that it holds."""
    scene, cube = scene_of(settings), estimate_of(settings)[0]
    low, high = in_turn(
        lambda: m3sr.interval(scene.rgb, camera=scene.camera, estimate=cube),
        megabytes=4 * cube.nbytes / MB,
    )
    inside = None if scene.cube is None else interval_scores(low, high, scene.cube)[0]
    return np.subtract(high, low, out=high).mean(-1), inside


def last_pin(settings: PinSettings) -> tuple[str, Box]:
    """What to call it, and where it is in the preview."""
    preview = preview_of(settings)
    height, width = preview.size
    pins = [pin for pin in settings.places if pin[0] < width and pin[1] < height]
    start = (int(_FIRST_POINT[0] * width), int(_FIRST_POINT[1] * height), 1, 1)
    x, y, w, h = pins[-1] if pins else start
    return f"{'the pin at ' * bool(pins)}({x}, {y})", preview.under(x, y, w, h)


ALL = (doubt, maps)
