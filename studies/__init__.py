"""The measurements in docs/results.md that `freqlab evaluate` does not make."""
