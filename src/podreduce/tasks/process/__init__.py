"""The processes of an attempt: a supervisor, and the worker that it watches."""
