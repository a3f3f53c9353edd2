"""A manifest of labelled pictures in; a model folder with out-of-fold figures out."""

import os

# torch's threads otherwise spin between operations, and starve everything else on a small machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
