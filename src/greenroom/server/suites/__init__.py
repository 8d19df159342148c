"""Tests as the server keeps, checks and runs them."""
