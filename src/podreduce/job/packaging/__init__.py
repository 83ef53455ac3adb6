"""Packing a job's code on the user's machine, and loading it again in a task.

A task imports the job's files again. Whatever that would not give it, such as a notebook's
functions or a global that the main guard has set, travels in a pickle beside them.
"""
