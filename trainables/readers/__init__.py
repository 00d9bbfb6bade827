"""Users' files, from bytes to sets. A study and a prediction read a file by the same code."""
