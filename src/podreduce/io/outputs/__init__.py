"""A job's output folder: `_SUCCESS`, the lease, publishing, downloading and reading."""
