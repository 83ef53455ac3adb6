"""Deciding which stage of a job runs next, and what each of its tasks reads.

A job is a graph of steps, and runs as a series of stages, each a wave of tasks. The master knows
nothing of the graph. A small task between two stages, the seal, picks one successful attempt of
every task (`sealing.py`), and then chooses the next stage from the real sizes of the results
(`choosing.py`). The plan task does the same for the first stage, and again after a loss or a resume
(`replanning.py`). Nothing here runs users' code.
"""
