"""What the training runs show, in words that follow from the numbers."""

import math
from fractions import Fraction

import numpy as np

from freqlab.lessons.ablations import BANDS, Effect

BAND_NAMES = ("Lowest", "Low", "High", "Highest")
BAND_RANGES = tuple(f"{Fraction(low)} to {Fraction(high)}" for low, high in BANDS)

NEGLIGIBLE_DB = 0.5  # About 6% in RMS error.


def headline(effects: list[Effect]) -> str:
    """Whether what these variants leave out helps, in a few words."""
    verdicts = {effect.verdict for effect in effects}
    if "worse" in verdicts:
        return "Yes, in our runs." if len(verdicts) == 1 else "In one network, but not the other."
    return "Not in our runs." if "better" in verdicts else "Not by enough for our runs to measure."


def finding(effect: Effect, subject: str) -> str:
    """One or two sentences on a variant, which `subject` names, against the full network."""
    size = f"{abs(effect.change):.2f} dB {'higher' if effect.change > 0 else 'lower'}"
    if math.isnan(effect.low):
        return f"{subject} scored {size}, but one run of each cannot tell that from luck."
    interval = f"95% interval {effect.low:+.2f} to {effect.high:+.2f}"
    meaning = {
        "worse": "That is more than luck explains: what was left out helps.",
        "better": "That is more than luck explains: what was left out did harm here.",
        "unclear": "That may well be luck. If what was left out helps, it is by "
        f"{-effect.low:.2f} dB at most.",
    }
    return f"{subject} scored {size} ({interval}). {meaning[effect.verdict]}"


def by_band(effect: Effect) -> str:
    """In which bands its error differs from the full network's by more than luck explains."""
    change, margin, names = np.array(effect.band_change), effect.band_margin, np.array(BAND_NAMES)
    clear = {"larger": names[change > margin], "smaller": names[-change > margin]}
    found = [f"{way} in {_listed(list(bands))}" for way, bands in clear.items() if bands.size]
    return f"Its error is {', and '.join(found)}." if found else "No band shows a clear difference."


def _listed(bands: list[str]) -> str:
    if len(bands) == len(BANDS):
        return "every band"
    *others, last = (name.lower() for name in bands)
    return f"the {', '.join(others)} and {last} bands" if others else f"the {last} band"
