"""What surrounds a task: its supervisor, its process, its context and its log."""
