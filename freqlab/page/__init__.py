"""The page: one module for each tab, with its markup in templates/ and its scripts in static/."""
