"""One file for each kind of step: its options, its help text and its logic."""
