"""The parts of `leakcov bench`. Each returns a Markdown table."""
