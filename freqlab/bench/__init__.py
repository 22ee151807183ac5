"""Anyone's method beside ours: its source, and the tables and figures that compare them."""
