"""Test files, assertions, the runner and its reports."""
