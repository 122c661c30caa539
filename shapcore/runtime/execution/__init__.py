"""Execution of shards on threads, processes or a dask cluster."""
