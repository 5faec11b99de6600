"""An example project, made from generated data."""
