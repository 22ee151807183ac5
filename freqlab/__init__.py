"""The page and the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

__version__ = "0.5.0"


def mount(app: "FastAPI", path: str, memory: float | None = None) -> "FastAPI":
    """Put the page in your own FastAPI app, at a path such as "/course/mri".

    `memory` is the most that it may use, in GB.
    """
    from freqlab.page import Page  # Here, so that `freqlab --help` loads neither Gradio nor torch.
    from freqlab.server.memory import memory as budget

    if memory is not None:
        budget.set_budget(memory)
    return Page().mount(app, path)
