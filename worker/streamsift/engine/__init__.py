"""A YAML file becomes a checked, compiled rule set, which judges and routes batches."""
