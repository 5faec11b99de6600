"""The morning report: `figures` reads the tables, `verdict` judges them, `plots` draws them, and `pages` keeps it."""
