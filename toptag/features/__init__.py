"""Substructure observables, requested by name and computed from shared intermediate quantities."""
