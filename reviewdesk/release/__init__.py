"""Labelled populations, and the releases made from them."""
