"""A conversation as a file: JSON that imports again, and Markdown for people."""
