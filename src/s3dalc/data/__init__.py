"""Finding, checking and decoding data. Nothing here imports torch."""
