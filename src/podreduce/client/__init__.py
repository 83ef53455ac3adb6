"""What runs on the user's machine: the Python API, local runs, submitting, and showing jobs."""
