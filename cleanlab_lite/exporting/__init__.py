"""The cleaned set, in the layouts that other tools read."""
