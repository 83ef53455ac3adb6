apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
  - role: worker
    kubeadmConfigPatches:
      - '{kind: JoinConfiguration, nodeRegistration: {name: node1}}'
  - role: worker
    kubeadmConfigPatches:
      - '{kind: JoinConfiguration, nodeRegistration: {name: node2}}'
