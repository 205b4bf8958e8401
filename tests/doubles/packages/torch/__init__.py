"""A hand-made package, whose import tells leakcov that the program uses PyTorch."""
