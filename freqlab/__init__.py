"""The page and the command line."""

__version__ = "0.2.1"
