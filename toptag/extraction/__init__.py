"""From input files to tables of features, and from those tables to a sample of distinct jets."""
