"""The page and the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

__version__ = "0.3.0"


def mount(app: "FastAPI", path: str) -> "FastAPI":
    """Put the page in your own FastAPI app, at a path such as "/course/mri"."""
    from freqlab.page import Page  # Here, so that `freqlab --help` loads neither Gradio nor torch.

    return Page().mount(app, path)
