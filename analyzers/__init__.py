"""Files in, findings out. Nothing here knows a socket, a database or a report format."""

import os
import sys

# OpenVINO reports to Google Analytics as it is imported, and falls back to a silent stub only when
# its telemetry package cannot be imported. This runs before any module that imports OpenVINO.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
