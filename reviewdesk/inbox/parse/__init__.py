"""Cast a file's columns to typed ones, and give each bad row its reason."""
