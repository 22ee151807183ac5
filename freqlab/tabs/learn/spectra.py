"""Step 6: the same idea in M3SR, and what no network can know."""

import numpy as np
from skimage.color import rgb2gray
from skimage.transform import resize

import m3sr
from freqcore.subbands import analyse
from freqlab.lessons.bands import squared
from freqlab.lessons.metamers import paints
from freqlab.lessons.scanning import in_four_directions
from freqlab.server.settings import Settings, slider
from freqlab.server.sheet import Chart, Panel, Sheet, line
from freqlab.tabs.inside import spectral as inside
from freqlab.tabs.learn.common import grey, lesson, signed
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import run_method, scene_of
from freqlab.tabs.spectral.settings import SceneSettings
from hifi.physics.fourier import crop_centre
from m3sr.metrics import colour_difference
from m3sr.physics.camera import SRGB, Camera
from m3sr.physics.illuminants import ILLUMINANTS, illuminant

_DETAILS = ("Horizontal", "Vertical", "Diagonal")
_THUMBNAIL = 160  # Pixels on a photo's longer side.


class DirectionSettings(SceneSettings):
    direction_step: float = slider("Step size Δ", 0.12, 0.04, 1, 0.02)


class FusionSettings(SceneSettings):
    fusion_block: int = slider("Block", 3, 1, 5, 1)


class MetamerSettings(Settings):
    hidden_amount: float = slider("Hidden ripple in paint B", 0.8, -1, 1, 0.05)


def directions(settings: DirectionSettings) -> Sheet:
    photo = rgb2gray(np.nan_to_num(scene_of(settings).srgb))
    photo = squared(crop_centre(photo, (min(photo.shape),) * 2))
    doubled, (details,) = analyse(photo, "haar", 1)
    scans = in_four_directions(low := doubled / 2, settings.direction_step)
    panels = [grey("The photo, in grey", photo), grey("LL", low)]
    panels += [
        signed(f"{way} detail", x, peak=0.15) for way, x in zip(_DETAILS, details, strict=True)
    ]
    panels += [grey(f"LL, {way}", scanned) for way, scanned in scans.items()]
    return lesson("directions", [*panels, grey("All four", np.mean([*scans.values()], axis=0))])


def fusion(settings: FusionSettings) -> Sheet:
    photo = np.nan_to_num(scene_of(settings).srgb)
    zoom = min(1, _THUMBNAIL / max(photo.shape))
    small = resize(photo, [max(1, round(zoom * side)) for side in photo.shape[:2]])
    block = inside.BlockSettings(**dict(settings), block=settings.fusion_block)
    panels, weights = inside.branch_panels(block)
    listed = ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items())
    found = f"In block {settings.fusion_block} the learned weights are: {listed}."
    answer = max(weights, key=weights.__getitem__)
    shown = [Panel("The photo", small), *panels.values()]
    return lesson("fusion", shown, found=found, answer=answer)


def metamers(settings: MetamerSettings) -> Sheet:
    pair, panels, differences = paints(settings.hidden_amount), [], {}
    cube = np.tile(pair.repeat(48, axis=0), (48, 1, 1))
    lights = {"D65": SRGB, "FL11": Camera.srgb(illuminant("FL11"))}
    for light, camera in lights.items():
        rgb = m3sr.render(cube, camera)
        differences[light] = float(colour_difference(rgb[0, 0], rgb[0, -1]))
        caption = f"A beside B. Colour difference: {differences[light]:.1f}"
        panels.append(Panel(ILLUMINANTS[light], rgb, caption=caption))
    estimates = run_method(m3sr.render(cube), SPECTRAL.default)[0][24, [24, 72]]
    series = [line(f"Paint {'AB'[i]}", m3sr.WAVELENGTHS, y) for i, y in enumerate(pair)]
    for paint, y in zip("AB", estimates, strict=True):
        series.append(line(f"Estimate for {paint}", m3sr.WAVELENGTHS, y, dashed=True))
    chart = Chart("Their spectra", "Wavelength (nm)", "Reflectance", series)
    true, estimated = (float(np.abs(a - b).max()) for a, b in (pair, estimates))
    found = f"The paints differ by up to {true:.2f}, and the estimates by {estimated:.2f}."
    return lesson("metamers", panels, chart, found=found, differences=differences)


ALL = (directions, fusion, metamers)
