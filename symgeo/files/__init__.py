"""Users' files: tables of data, and saved fits."""
