"""Traffic against a roster: the work that a policy makes, and whether the desk copes with it."""
