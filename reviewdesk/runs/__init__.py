"""A run's record, the project's status, and notifications."""
