"""What an attempt does: plan, map, seal, reduce, commit or cleanup. `__main__` is a pod's entry."""
