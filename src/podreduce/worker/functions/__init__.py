"""Calling users' functions and streaming programs on a task's records."""
