"""The methods that the alignment paper compares itself with."""
