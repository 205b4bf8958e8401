"""What a project lets pass: the gate, suppressions and baselines."""
