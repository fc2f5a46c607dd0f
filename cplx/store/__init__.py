"""The merged columns, the immutable snapshots that readers hold, and the way back to a record's bytes."""
