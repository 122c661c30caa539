"""Distillation: a tagger on named observables that reproduces another model."""
