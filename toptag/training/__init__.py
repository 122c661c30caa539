"""From a table of features to a tuned, tested and saved XGBoost tagger."""
