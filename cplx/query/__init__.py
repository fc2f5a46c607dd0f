"""The query language: text to a tree of predicates, and the tree to the rows that match."""
