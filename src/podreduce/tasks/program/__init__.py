"""The user's side of a task: getting its code there, and calling it."""
