"""One read-only view of a job and its attempts, for the command and the dashboard."""
