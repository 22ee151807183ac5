"""The Learn tab: one story in eight steps. tab.html tells it, and each part has a view."""

from freqlab.lessons.glossary import glossary
from freqlab.server.site import Tab
from freqlab.tabs.learn import evidence, scans, spectra, splitting
from freqlab.tabs.learn.common import Place

_VIEWS = (*splitting.ALL, *scans.ALL, *spectra.ALL, *evidence.ALL)

TAB = Tab("Learn", _VIEWS, local=Place, facts=lambda: {"glossary": glossary()})
