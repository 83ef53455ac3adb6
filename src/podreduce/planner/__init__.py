"""What the plan and the seals decide: which stage runs next, and what its tasks read."""
