"""A run, for people and for CI."""
