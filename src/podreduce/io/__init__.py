"""Reading inputs and writing outputs: listing, splitting, file formats, and the commit."""
