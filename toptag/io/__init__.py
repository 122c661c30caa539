"""Readers of events, jets and flat tables, and the writer of Parquet jets."""
