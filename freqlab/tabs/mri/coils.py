"""Each coil's image and map, and the phase."""

import numpy as np

from freqlab.lessons import Array
from freqlab.lessons.coils import phase_where_visible
from freqlab.server.sheet import Panel, Scale, Sheet
from freqlab.tabs.mri import current
from freqlab.tabs.mri.settings import COILS_SHOWN, AcquisitionSettings, CoilSettings
from freqlab.tabs.served import MRI

_RADIANS = Scale("radians", -np.pi, np.pi, "twilight")


def coils(settings: CoilSettings) -> Sheet:
    images, maps = current.coils_of(settings)
    first = min(settings.first_coil, len(images)) - 1
    kind = "Simulated coil" if current.sampling_of(settings).coils > 1 else "Coil"

    def row(title: str, stack: Array, scale: Scale) -> dict[str, Panel]:
        values = np.abs(stack[first : first + COILS_SHOWN])
        if settings.coil_part == "phase":
            shown = slice(first, first + COILS_SHOWN)
            values, scale = phase_where_visible(stack[shown], images[shown]), _RADIANS
        return {str(i): Panel(f"{title} {first + i + 1}", x, scale) for i, x in enumerate(values)}

    viewers = {
        "coil_images": row(kind, images, Scale("intensity", 0, float(np.abs(images).max()) or 1)),
        "coil_maps": row("Estimated map", maps, Scale("sensitivity", 0, 1, "viridis")),
    }
    sampled = "zero-filled" if current.volume_of(settings).mask is not None else "fully sampled"
    note = (
        f"The images are {sampled}. The maps are estimated from the sampled k-space alone, for the "
        "classical methods; the network refits its own as it goes."
    ) + " Teal marks pixels too dark to have a phase." * (settings.coil_part == "phase")
    return Sheet(viewers, text={"coil_notes": note}, aspect=current.aspect_of(settings))


def phases(settings: AcquisitionSettings) -> Sheet:
    images = {
        MRI.labels[x]: current.result_of(settings, x).image for x in (MRI.baseline, MRI.default)
    }
    if current.acquisition_of(settings).reference is not None:
        images = {"Reference": current.fully_sampled(settings).image} | images
    several = len(current.acquisition_of(settings).kspace) > 1
    caption = "Relative to the main virtual coil" if several else ""
    panels = {
        label: Panel(f"{label}: phase", phase_where_visible(x, x), _RADIANS, caption)
        for label, x in images.items()
    }
    return Sheet({"phases": panels}, aspect=current.aspect_of(settings))
