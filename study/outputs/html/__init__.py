"""report.html and the tables beside it, made from the record alone."""
