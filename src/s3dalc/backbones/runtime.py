"""OpenVINO, imported so that it sends no usage data. Nothing else may import it."""

import sys
from functools import cache

TELEMETRY = "openvino_telemetry"

# OpenVINO reports its import and each conversion, but uses a stub if this module is missing.
_hosts_own = sys.modules.pop(TELEMETRY, None)
sys.modules[TELEMETRY] = None  # type: ignore[assignment]
try:
    import openvino as ov
    from openvino import opset13 as ops
finally:
    del sys.modules[TELEMETRY]
    if _hosts_own:
        sys.modules[TELEMETRY] = _hosts_own

core = cache(ov.Core)

__all__ = ["core", "ops", "ov"]
