"""χ² of PDFs: the plain formula, and its fast evaluation on the span of a game."""
