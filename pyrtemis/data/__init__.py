"""Tables: the one door from pandas and back, and the columns within."""
