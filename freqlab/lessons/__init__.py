"""What the lessons and the panels work out, as arrays and numbers. None of it needs Gradio."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
