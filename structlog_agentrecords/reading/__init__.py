"""Finding, opening, merging and following record files."""
