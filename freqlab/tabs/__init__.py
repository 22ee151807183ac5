"""One folder for each tab, with its views, template and script; and what they share."""
