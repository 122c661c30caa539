"""One function for each figure. Each takes a result object and returns a `Figure`."""
