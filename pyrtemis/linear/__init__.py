"""The design matrix, and the one solver of generalized linear models."""
