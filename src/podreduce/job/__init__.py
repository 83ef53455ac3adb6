"""What tasks and users' functions share: a job's steps, its counters and its params."""
