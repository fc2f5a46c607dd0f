"""Writes a view: one writer for each format, redaction, and the file that receives it."""
