"""What the steps share: the visitor's image, and the form of an answer."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import create_model

from freqcore import InputError
from freqlab.lessons import Array
from freqlab.lessons.bands import squared
from freqlab.lessons.evidence import BAND_NAMES, BAND_RANGES
from freqlab.server.cache import remembered
from freqlab.server.settings import Settings, control
from freqlab.server.sheet import Chart, Difference, Panel, Scale, Sheet, line
from freqlab.tabs.mri.current import aspect_of, key_of, volume_of
from freqlab.tabs.mri.settings import AcquisitionSettings
from hifi.acquisition import Acquisition, Sampling, acquire, reference_image
from hifi.volume import Volume

ACCELERATION = 4  # Wherever a step does not choose its own.

if TYPE_CHECKING:
    ImageSettings = Settings
else:
    # Only which image it is. The lessons choose their own masks, so a class shares their results.
    ImageSettings = create_model(
        "ImageSettings",
        __base__=Settings,
        **{
            name: (field.annotation, field)
            for name, field in AcquisitionSettings.model_fields.items()
            if "acquisition" in (name, field.json_schema_extra.get("of"))
        },
    )


class Place(Settings):
    step: str = control("hidden", "Step", "")
    present: str = control("hidden", "Presenting", "")


def image_of(settings: Settings, side: int = 256) -> Array:
    """The MRI tab's slice, square and with a peak of 1; or the example, if that has no truth."""
    return _image(_of_mri_tab(settings) if has_truth(settings) else AcquisitionSettings(), side)


def has_truth(settings: Settings) -> bool:
    return volume_of(_of_mri_tab(settings)).mask is None


def acquisition_of(settings: Settings) -> Acquisition:
    volume = Volume(image_of(settings)[None, None])
    return acquire(volume, 0, Sampling(acceleration=ACCELERATION))


def lesson(
    name: str, panels: list[Panel], chart: Chart | None = None, *, found: str = "", asks: str = "",
    **data: Any,
) -> Sheet:  # fmt: skip
    """`asks` completes the question, and `found` the answer. In `data`, `answer` names the right
    prediction wherever that depends on the input or the weights."""
    viewers = {name: {str(i): panel for i, panel in enumerate(panels)}} if panels else {}
    text = {f"{name}_{key}": x for key, x in (("asks", asks), ("found", found)) if x}
    return Sheet(viewers, {name: chart} if chart else {}, text, data)


def grey(title: str, image: Array, caption: str = "") -> Panel:
    return Panel(title, image, Scale("intensity", 0, 1), caption)


def signed(title: str, image: Array, caption: str = "", peak: float = 0.3) -> Panel:
    """Mid-grey is zero."""
    return Panel(title, image, Scale("signed", -peak, peak), caption)


def band_chart(
    title: str, y_label: str, values: Mapping[str, Any], colours: Sequence[int] = (0, 1, 2),
    **style: Any,
) -> Chart:  # fmt: skip
    names = [f"{name}\n{span}" for name, span in zip(BAND_NAMES, BAND_RANGES, strict=True)]
    bars = [
        line(label, range(len(names)), heights, bars=names, colour=colour, **style)
        for (label, heights), colour in zip(values.items(), colours, strict=False)
    ]
    return Chart(title, "Band of frequencies, in cycles per pixel", y_label, bars)


def error_panel(title: str, estimate: Array, truth: Array) -> Panel:
    return Panel(title, Difference(estimate, truth, True), Scale("|error|", 0, 0.2, "inferno"))


def relative_error(estimate: Array, truth: Array) -> float:
    return float(np.linalg.norm(estimate - truth) / (np.linalg.norm(truth) or 1))


def _of_mri_tab(settings: Settings) -> AcquisitionSettings:
    return AcquisitionSettings(**dict(ImageSettings.part_of(settings)))


@remembered
def _image(settings: AcquisitionSettings, side: int) -> Array:
    volume = volume_of(settings)
    key_of(settings)  # Claims the memory.
    image = reference_image(volume, min(settings.slice, len(volume) - 1))
    if not np.ptp(image):
        raise InputError("This slice is blank. Choose another on the MRI tab.")
    return squared(image, side, aspect_of(settings))
