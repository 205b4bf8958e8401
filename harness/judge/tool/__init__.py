"""What a tool said, held against the live table."""
