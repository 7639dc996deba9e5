"""The grid of runs behind a report: plan it, train what is due, and track it."""
