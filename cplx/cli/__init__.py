"""Arguments to calls. Heavy modules are imported inside the commands that need them."""
