"""One module a command, each a list of its steps, and the steps that they share."""
