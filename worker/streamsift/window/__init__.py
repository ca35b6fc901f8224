"""What `duplicates` remembers, and when it forgets."""
