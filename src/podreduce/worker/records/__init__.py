"""Where a task's pairs go: to later steps, into the parts of outputs, and into the cache."""
