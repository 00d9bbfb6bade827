"""Everything that knows Ray."""

import os

# Ray reads these when it is imported. The first keeps every listener of a Ray that this process starts on loopback.
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
