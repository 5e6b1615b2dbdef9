"""How good a model is: on held-out rows, later rows and new ids, and beside another."""
