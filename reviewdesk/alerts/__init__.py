"""Judge each ended day against the days before it, record what is wrong as incidents, and send them to people.

`tables.py` is the entry point, and `kinds.py` declares every kind of alert.
"""
