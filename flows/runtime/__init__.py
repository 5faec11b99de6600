"""How flows run: with or without Prefect, and with images scored locally or on Dask."""
