"""From the lake to a checked, published DuckDB file."""
