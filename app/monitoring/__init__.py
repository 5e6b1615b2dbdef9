"""Monitoring: what a model was asked, what then really happened, and whether it still holds.

recorder   gathers traffic in memory, and writes it once a second
records    the counts of each day in the store, and their expiry
ids        ids as hashes
log        predictions by id as Parquet, and their join with outcomes
report     the periods, and the verdict
monitor    the background work, and what the routes call
"""
