"""The terms that the page explains, from the manual's glossary."""

import re

from freqcore.bundled import bundled


def glossary() -> dict[tuple[str, ...], str]:
    """Meanings, by the term and its other forms."""
    text = (bundled("docs") / "glossary.md").read_text(encoding="utf-8")
    _, *rows = re.findall(r"^\| (.+?) \| (.+) \|$", text, re.MULTILINE)
    return {tuple(forms.split(", ")): meaning for forms, meaning in rows}
