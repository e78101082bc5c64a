"""Files: reading tables, and saving and loading what was fitted."""
