"""`podreduce doctor`: checking a cluster and a store before the first job."""
