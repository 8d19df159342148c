"""Joins the project's files and the store into one list of agents, for the server, the CLI and tests alike."""
