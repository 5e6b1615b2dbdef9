"""What a model keeps of its table, and what that tells of new rows."""
