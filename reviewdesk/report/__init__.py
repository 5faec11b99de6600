"""Self-contained pages. Each is a template in `templates/` that extends `base.html`."""
