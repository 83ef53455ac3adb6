"""Shipping a job's code: packing it, freezing it and loading it."""
