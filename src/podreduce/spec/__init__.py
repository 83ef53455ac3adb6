"""The MapReduceJob resource, and what the master and its attempts say to each other.

Nothing is imported here: tasks use `names`, `protocol` and `ranges` without paying for pydantic.
"""
