"""What one cell says: its spelling, an amount, or a time. Nothing here knows of columns."""
