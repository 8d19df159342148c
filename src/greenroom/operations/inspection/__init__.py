"""What the inspector asks about a turn that is too large to send whole."""
