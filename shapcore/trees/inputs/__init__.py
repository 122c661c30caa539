"""Converts the tables of users to the rows that a model sees."""
