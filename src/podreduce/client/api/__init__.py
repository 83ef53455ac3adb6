"""`mr.Job`, and the three ways to start one from Python: `test`, `run` and `submit`."""
