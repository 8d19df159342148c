"""Running turns, and the viewers who come and go."""
