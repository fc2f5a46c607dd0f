"""Answers worked out from a view."""
