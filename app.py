"""The page as `demo`. Spaces and `gradio app.py` run this file as a program, which serves it."""

import os
import sys

if os.environ.get("SPACES_ZERO_GPU"):
    import spaces  # noqa: F401  (ZeroGPU must be imported before PyTorch.)

from freqlab.cli import main

if __name__ == "__main__":
    sys.exit(main())  # It sets up the process and reads the options before it builds the page.

from freqlab.page import Page

demo = Page()
