"""The ilfb command: options in, a workflow called, results shown."""
