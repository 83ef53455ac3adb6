"""The user's side of a task: packing and loading their code, and calling it."""
