"""Model requests as agents really sent them, read back so that they can be edited and sent again."""
