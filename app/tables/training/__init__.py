"""What only training does with a table: the choice of types, labels, weights and keys."""
