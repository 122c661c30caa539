"""The studies of arXiv:2212.11606. Each returns a result object."""
