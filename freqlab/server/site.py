"""What a tab consists of, and the markup of all the tabs together."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_type_hints

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES
from freqlab.server.settings import Settings
from freqlab.server.sheet import Sheet

ROOT = Path(__file__).parents[1]  # Templates and scripts are named from here, also in addresses.
STATIC = ROOT / "server/static"

View = Callable[[Any], Sheet]


def settings_of(view: View) -> type[Settings]:
    return get_type_hints(view)["settings"]


@dataclass(frozen=True)
class Tab:
    """Its folder, tabs/<name>, holds tab.html and, if it needs them, tab.js and tab.css."""

    name: str
    views: Sequence[View]
    exports: Sequence[View] = ()  # Each one's data holds the addresses of its files.
    endpoint: Callable[..., Any] | None = None  # Of the HTTP API, from a file to files.
    local: type[Settings] = Settings  # Controls that only the browser needs.
    facts: Callable[[], dict[str, Any]] = dict  # For its template.
    warm_up: Callable[[], object] = dict  # Has its first picture ready for the first visitor.


class Site:
    def __init__(self, tabs: Sequence[Tab]) -> None:
        self.tabs = tabs
        self.exports = {f"{t.name.lower()}/{x.__name__}": x for t in tabs for x in t.exports}
        self.views = {f"{t.name.lower()}/{view.__name__}": view for t in tabs for view in t.views}
        scripts = (f"tabs/{tab.name.lower()}/tab.js" for tab in tabs)
        self.scripts = [path for path in scripts if (ROOT / path).exists()]

    def markup(self, **facts: Any) -> str:
        loader = FileSystemLoader([ROOT / "server/templates", ROOT / "tabs"])
        templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        controls: dict[str, Any] = {}
        templates.globals["controls"] = controls
        for tab in self.tabs:
            facts |= tab.facts()
            for kind in (tab.local, *map(settings_of, [*tab.views, *tab.exports])):
                controls |= kind.controls()
        return templates.get_template("page.html").render(tabs=self.tabs, **facts)

    def head(self, colour_maps: dict[str, list[int]]) -> str:
        views = self.views | self.exports
        facts = {
            "views": {name: list(settings_of(view).model_fields) for name, view in views.items()},
            "maps": colour_maps,
            "limits": {"bytes": MAX_FILE_BYTES, "files": MAX_FILES},
        }
        sheets = [*sorted(STATIC.glob("*.css")), *sorted(ROOT.glob("tabs/*/tab.css"))]
        style = "".join(path.read_text(encoding="utf-8") for path in sheets)
        icon = '<link rel="icon" href="favicon.ico">'  # Or a browser looks above the sub-path.
        return f"{icon}<script>window.freqlab = {json.dumps(facts)};</script><style>{style}</style>"
