"""The HTML report and the figure style of both commands."""
