"""The ilfb command: options in, a command run, results shown."""
