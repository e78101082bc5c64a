"""R's random stream, statistics and printing."""
