"""From a studied table to a trained network."""
