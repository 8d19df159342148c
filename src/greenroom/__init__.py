"""Greenroom: talk to any agent, see everything it did, keep it as a test."""
