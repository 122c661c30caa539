"""Shapley values of the parts of a jet: its subjets or its constituents."""
