"""Bytes to records: envelopes are peeled, lines are grouped, and each group is decoded by its format."""
