"""The cache of parsed inputs, and downloads."""
