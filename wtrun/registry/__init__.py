"""Records of what runs, and the locks that keep them honest."""
