"""SHAP values and performance diagnostics of a tagger, as result objects."""
