"""An S3 service as a store. Importing it is slow, so the router waits until it is needed."""
