"""Feature families. Each module has `parse_feature` and `EXAMPLES`, and is listed in `registry`."""
