"""What every layer shares: errors, options, printed lists, and the table."""
