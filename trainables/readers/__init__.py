"""Read users' files into sets. A study and a prediction read a file with the same code."""
