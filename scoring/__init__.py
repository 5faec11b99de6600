"""Images to logits, and logits to decisions. Needs only torch, numpy, pyarrow and Pillow."""
