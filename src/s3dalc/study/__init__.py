"""The runs behind a report: plan them, train those that are due, and publish them."""
