"""Groups of similar rows: by centres, by fuzzy memberships or by density."""
