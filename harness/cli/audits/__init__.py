"""The two ways to audit: every pass in one command, or one pass under the user's own launcher."""
