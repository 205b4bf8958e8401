"""Where one process's memory went: `statement` turns a book into lines that add up."""
