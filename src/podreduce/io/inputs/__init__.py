"""A job's input: listing its files, splitting them into shards, fetching and sampling."""
