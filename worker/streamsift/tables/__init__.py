"""Reference tables: their versions and indexes."""
