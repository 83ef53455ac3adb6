"""What users' code touches: jobs and their steps, counters and params."""
