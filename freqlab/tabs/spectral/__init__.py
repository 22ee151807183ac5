"""The Spectral tab."""

from freqlab.server.site import Tab
from freqlab.tabs.spectral import export, views
from freqlab.tabs.spectral.settings import Pins

TAB = Tab("Spectral", views.ALL, export.export, export.spectral, Pins)
