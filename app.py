"""Serves the page. This is also the entry point on Hugging Face Spaces."""

import sys

from freqlab.cli import main

if __name__ == "__main__":
    sys.exit(main())
