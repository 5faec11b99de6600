"""One reader for each file format. Each returns the file's rows as a `Source`, not yet cast."""
