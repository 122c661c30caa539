"""Shapley values of any function of coalitions, exact or sampled."""
