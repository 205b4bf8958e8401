"""What a tool said, held against the ledger."""
