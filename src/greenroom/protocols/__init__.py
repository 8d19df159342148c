"""One module a protocol: wire in, events out."""
