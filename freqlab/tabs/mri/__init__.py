"""The MRI tab."""

from freqlab.server.site import Tab
from freqlab.tabs.mri import export, views
from freqlab.tabs.mri.settings import RIVALS, Brush
from freqlab.tabs.served import MRI

_FACTS = {"mri_methods": [MRI.baseline, *RIVALS, MRI.default]}

TAB = Tab("MRI", views.ALL, export.export, export.mri, Brush, _FACTS.copy, views.warm_up)
