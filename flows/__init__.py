"""Prefect flows: the order of the steps, and nothing else."""

import os

# Prefect reads these as it is imported. They are defaults, so a user who wants its telemetry can have it.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
