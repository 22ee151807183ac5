"""What lets a drawing on k-space go on for ever."""

from freqlab.lessons.drawing import flatten
from freqlab.server.sheet import Sheet
from freqlab.tabs.mri.current import volume_of
from freqlab.tabs.mri.settings import AcquisitionSettings


def flattened(settings: AcquisitionSettings) -> Sheet:
    """The same drawing, in a text whose length is bounded."""
    return Sheet(data={"strokes": flatten(volume_of(settings).data.shape[2:], settings.strokes)})
