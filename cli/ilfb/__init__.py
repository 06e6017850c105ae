"""The ilfb command: options in, a command run, results shown."""

import os

# NumPy's and SciPy's idle threads would spin on the cores that torch needs next, which makes a
# large fit a fifth slower. OpenBLAS reads this when it is loaded.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
