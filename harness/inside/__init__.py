"""What runs in the program's own Python, which may be any CPython from 3.9. It uses the standard library alone."""
