"""Pretrained networks: their weights, the cut, encoding and its cache."""
