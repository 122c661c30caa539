"""Jet taggers explained with Shapley values: from events or tables to a SHAP report."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, to keep start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
