"""Where and how flows run: in this process or under Prefect, with images scored here or on Dask."""
