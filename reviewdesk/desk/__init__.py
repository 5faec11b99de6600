"""The reviewers' side: which cases to review next."""
