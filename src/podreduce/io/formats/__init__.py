"""A reader and a writer for each format. Nothing here touches the store."""
