"""The public calls that compute a result and then write its report."""
