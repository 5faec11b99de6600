"""Choose the steps to take, once in a run. `choosing.py` is the entry point, and `runs/steps.py` reads them back."""
