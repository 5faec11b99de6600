"""Ingestion: from input files to committed batches. `pipeline.py` runs the stages in order."""
