"""Training: from fitted features to an ensemble that is ready to serve."""
