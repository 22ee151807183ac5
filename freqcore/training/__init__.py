"""One training loop for both networks."""

from freqcore.training.loop import resume_path_for, train
from freqcore.training.task import Budget, Recipe, Task
from freqcore.training.workers import is_first_process

__all__ = ["Budget", "Recipe", "Task", "is_first_process", "resume_path_for", "train"]
