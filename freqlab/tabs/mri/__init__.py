"""The MRI tab."""

from freqlab.server.site import Tab
from freqlab.tabs.mri import drawing, export, views
from freqlab.tabs.mri.settings import RIVALS, Brush
from freqlab.tabs.served import MRI

_FACTS = {"mri_methods": [MRI.baseline, *RIVALS, MRI.default]}

_VIEWS = (*views.ALL, drawing.flattened)

TAB = Tab("MRI", _VIEWS, export.export, export.mri, Brush, _FACTS.copy, views.warm_up)
