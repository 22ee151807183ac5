"""Serves the page. This is also the entry point on Hugging Face Spaces."""

import os
import sys

if os.environ.get("SPACES_ZERO_GPU"):
    import spaces  # noqa: F401  (ZeroGPU must be imported before PyTorch.)

from freqlab.cli import main

if __name__ == "__main__":
    sys.exit(main())
