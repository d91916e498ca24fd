"""The tracking algorithm: from network responses to results."""
