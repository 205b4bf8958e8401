"""Where one process's memory went: `analysis` turns a capture into items that add up."""
