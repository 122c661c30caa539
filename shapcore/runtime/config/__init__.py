"""Configuration files and overrides, parsed into validated settings."""
