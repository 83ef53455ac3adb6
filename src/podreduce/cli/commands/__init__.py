"""One file for each command. Slow imports are inside functions, so that `run` starts quickly."""
