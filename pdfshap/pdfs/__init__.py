"""PDF sets: their values at the starting scale, their bases and their uncertainties."""
