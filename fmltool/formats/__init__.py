"""Reading and writing fuzzy systems as files."""
