"""HTML pages and plots. They are given plain data, and know nothing of how audio is read or processed."""
