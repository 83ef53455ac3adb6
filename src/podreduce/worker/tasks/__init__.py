"""One file for each kind of task.

A job runs a plan, then stages of map, merge or reduce tasks with a seal between each two, then a
commit and a cleanup. Each file has a `run`, which returns the report for the master.
"""
