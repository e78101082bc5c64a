"""Using what was fitted on new rows, given as a table, a file or one case."""
