"""Control variates: games that are fitted to a sample, and whose Shapley values are known.

In this package x[n, rows] is +1 for a member of a coalition and −1 otherwise. y[rows, games] is
the odd part of the game at order 1, and its even part at order 2.
"""
