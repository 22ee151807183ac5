"""The Spectral tab."""

from freqlab.server.site import Tab
from freqlab.tabs.spectral import export, views

TAB = Tab("Spectral", views.ALL, export.export, export.spectral)
