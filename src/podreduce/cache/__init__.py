"""The cache's folder: its names, its documents, and their expiry."""
