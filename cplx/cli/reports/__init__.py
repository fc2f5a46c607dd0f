"""The commands that print a report, for people or as JSON."""
