"""What runs in the program's own Python, which may be any CPython from 3.9. It uses the standard library alone."""

PYTEST_MARKER = "leakcov(max_leak=SIZE, max_peak=SIZE): the GPU memory that a test may leave behind, and hold at once"
