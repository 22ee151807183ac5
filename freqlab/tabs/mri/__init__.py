"""The MRI tab."""

from freqlab.server.site import Tab
from freqlab.tabs.mri import bench, drawing, export, views
from freqlab.tabs.mri.settings import RIVALS, Brush
from freqlab.tabs.served import MRI

_FACTS = {"mri_methods": [MRI.baseline, *RIVALS, MRI.default], "mri_hosts": MRI.hosts}

_VIEWS = (*views.ALL, bench.side_by_side, drawing.flattened)

TAB = Tab(
    "MRI", _VIEWS, (export.export, bench.figure), export.mri, Brush, _FACTS.copy, views.warm_up
)
