"""One reader for each file format. Each opens a file as a relation of uncast columns."""
