"""The Spectral tab."""

from freqlab.server.site import Tab
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral import analysis, bench, export, pins, views

_VIEWS = (*views.ALL, *pins.ALL, *analysis.ALL, bench.side_by_side)
_FACTS = {"spectral_hosts": SPECTRAL.hosts}

TAB = Tab("Spectral", _VIEWS, (export.export, bench.figure), export.spectral, facts=_FACTS.copy)
