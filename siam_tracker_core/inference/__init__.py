"""Network requests, and the model that runs them in batches."""
