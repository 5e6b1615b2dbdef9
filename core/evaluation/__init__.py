"""Evaluation: out of fold, by backtest, on new ids, and against another model."""
