"""The numbers of each study, as arrays and tables, and the diagnostics that are drawn from them."""
