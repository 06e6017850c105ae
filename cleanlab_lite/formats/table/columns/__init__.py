"""Find out what a manifest's columns hold, and read them."""
