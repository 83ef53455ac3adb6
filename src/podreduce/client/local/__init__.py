"""Running a job on this machine: the same scheduler and tasks, with processes for pods."""
