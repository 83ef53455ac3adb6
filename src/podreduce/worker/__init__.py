"""What runs in a task's pod or process: the supervisor, the kinds of task, and users' functions."""
