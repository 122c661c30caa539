"""The numba kernels of N-subjettiness and of the energy correlators."""
