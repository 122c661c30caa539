"""The PDF game: flavors are the players, a bump is their move, and χ² is the value."""
