"""The three flows: `nightly`, `build` and `explain`. Each is a sequence of tasks, and runs with or without Prefect."""

import os

# Prefect reads these on import. They are only defaults, so a user can turn its telemetry back on.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
