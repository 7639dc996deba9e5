"""One run from domains to a result. The command, Python and the pipeline all use it."""
