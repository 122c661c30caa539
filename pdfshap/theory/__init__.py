"""Theories: FK tables, and the observables built from them."""
