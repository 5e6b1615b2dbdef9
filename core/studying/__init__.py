"""What is found out before a network learns: its objective, and what ids and words add."""
