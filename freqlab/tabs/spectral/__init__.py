"""The Spectral tab."""

from freqlab.server.site import Tab
from freqlab.tabs.spectral import analysis, export, views

TAB = Tab("Spectral", (*views.ALL, *analysis.ALL), export.export, export.spectral)
