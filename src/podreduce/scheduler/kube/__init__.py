"""What the operator and the client share about Kubernetes: its API, and pods as attempts."""
