"""Pure functions from ground truth and a tracker's boxes to each protocol's metrics."""
