"""Records and rows from bytes, and back."""
