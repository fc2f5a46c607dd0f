"""Drives sources through formats into the store, and makes the guesses that no single record can."""
