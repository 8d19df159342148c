"""Runs *.greenroom.yaml files under pytest."""
