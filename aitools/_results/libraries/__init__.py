"""What aitools knows of each library's objects. Importing a file here registers its converters."""
