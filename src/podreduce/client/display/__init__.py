"""Showing jobs to people: in a terminal, a log file or a notebook."""
