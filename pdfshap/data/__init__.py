"""Measurements: values, cuts and covariance, joined to their theory."""
