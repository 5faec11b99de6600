"""Judge each ended day against the days before it, keep what is wrong as incidents, and tell people of them."""
