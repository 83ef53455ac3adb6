"""Small helpers that every layer may use. None of them knows what a job is."""
