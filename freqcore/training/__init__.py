"""One training loop for both networks."""

from freqcore.training.loop import train
from freqcore.training.task import Budget, Recipe, Task

__all__ = ["Budget", "Recipe", "Task", "train"]
