"""The OTLP receiver, the model tap and its recordings."""
