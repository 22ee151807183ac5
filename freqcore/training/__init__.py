"""One training loop for both networks."""

from freqcore.training.loop import resume_path_for, train
from freqcore.training.task import Budget, Recipe, Task

__all__ = ["Budget", "Recipe", "Task", "resume_path_for", "train"]
