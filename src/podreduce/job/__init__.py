"""What a job is: its steps and their graph, the kinds of map and reduce, and what they can call.

`mr.Job`'s methods build `nodes.py`, and `graph.py` numbers those as the list of `Step`s that tasks
work from. Joins, loops and side inputs each have a module here.
"""
