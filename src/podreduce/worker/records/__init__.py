"""The way of a record through a task: from a reader, through the functions, to a writer.

`runner.py` drives it. The readers are `inputs.py`, `pairs.py` and `partitions.py`. The functions
are called by `worker/functions/`, and `writer.py` puts the results into the store.
"""
