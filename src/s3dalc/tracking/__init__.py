"""Log runs and their summaries to MLflow."""
