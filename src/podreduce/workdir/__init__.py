"""Everything that a job keeps in its working folder. These files define stored formats."""
