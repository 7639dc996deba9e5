"""Settings, benchmark descriptions and params.yaml, all checked."""
