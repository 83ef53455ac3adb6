# What the scripts outside and inside the native cluster's namespaces agree on.

export PATH=$PATH:/usr/sbin:/sbin
KUBERNETES_BIN=$CACHE/tools/kubernetes-$KUBERNETES_VERSION/bin
DEBIAN_SOURCES=/etc/apt/sources.list.d/debian.sources
PAUSE_IMAGE=localhost/pause:dev
CGROUP_CONTROLLERS=(blkio cpu cpuacct cpuset devices freezer memory pids systemd)

API_ADDRESS=10.77.0.1 # also the nodes' gateway and name server
POD_NETWORKS=10.78.0.0/16
SERVICE_NETWORK=10.96.0.0/16
API_SERVICE_ADDRESS=10.96.0.1
node_address() { echo "10.77.0.1$1"; }
pod_network() { echo "10.78.$1.0/24"; }

# in_background LOG COMMAND...
in_background() { "${@:2}" >>"$STATE/logs/$1.log" 2>&1 & }
