"""What every layer uses: array types, files, and the wording and comparing of text."""
