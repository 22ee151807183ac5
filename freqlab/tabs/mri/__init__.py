"""The MRI tab."""

from freqlab.server.site import Tab
from freqlab.tabs.mri import export, views
from freqlab.tabs.mri.settings import Brush

TAB = Tab("MRI", views.ALL, export.export, export.mri, Brush, warm_up=views.warm_up)
