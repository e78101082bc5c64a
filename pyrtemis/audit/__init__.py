"""The evidence of leaks, gathered while the rows are at hand."""
