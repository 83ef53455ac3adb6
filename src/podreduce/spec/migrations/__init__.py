"""Reading what earlier releases have stored. Each module upgrades one stored format."""
