"""Plain functions of text."""
