"""Text from files."""
