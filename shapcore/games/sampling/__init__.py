"""Shapley values from a sample of coalitions: the design, the surrogates and the estimator."""
