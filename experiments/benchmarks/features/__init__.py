"""The time and memory of every public feature, beside its peers."""
