"""Finds logs and hands over their bytes."""
