"""Pass or fail a finished scan, and tell a CI system why."""
