"""Storage backends: a local folder, or a prefix on S3 with a local cache."""
