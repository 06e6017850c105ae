"""Object detection: each row is a box."""
