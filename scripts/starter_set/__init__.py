"""The steps that make the starter set: QCD, cross sections, FK tables and the fit."""
