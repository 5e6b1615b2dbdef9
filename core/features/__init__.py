"""Feature engineering: all that is fitted to a table before the network is."""
