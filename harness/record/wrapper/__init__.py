"""The rank wrapper, which stands between a launcher and the program."""
