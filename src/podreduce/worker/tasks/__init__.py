"""One file for each kind of task: plan, map, seal, reduce, commit and cleanup."""
