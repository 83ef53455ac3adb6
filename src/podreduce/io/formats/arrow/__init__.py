"""Between Python values and Arrow arrays. pyarrow is slow to import, so functions import it."""
