"""Large values, kept as pieces that a conversation has once."""
