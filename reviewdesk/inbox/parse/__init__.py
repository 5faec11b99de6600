"""Cast a file's columns to ours, and give each bad row its reason."""
