"""The Spectral tab."""

from freqlab.server.site import Tab
from freqlab.tabs.spectral import analysis, export, pins, views

TAB = Tab("Spectral", (*views.ALL, *pins.ALL, *analysis.ALL), export.export, export.spectral)
