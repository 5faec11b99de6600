"""From input files to committed batches."""
