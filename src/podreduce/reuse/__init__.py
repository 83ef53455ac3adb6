"""Never doing the same work twice: planning with a cache, and going on with mended code."""
