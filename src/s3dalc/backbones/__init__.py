"""Pretrained networks: their weights, the cut, encoding and its cache."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # the hub's client reads it on import
