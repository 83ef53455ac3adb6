# The cluster without Docker. The control plane and each node are process trees in namespaces of
# their own, joined by a bridge that has no route out. dev/native/ holds what runs inside them.

source "$ROOT/dev/native/settings.sh"
source "$ROOT/dev/native/machines.sh"
source "$ROOT/dev/native/images.sh"

cluster_available() {
  local reason
  if [[ $(uname -s) != Linux || ! -f $DEBIAN_SOURCES ]]; then
    reason="this is not Debian"
  elif ((EUID != 0)); then
    reason="you are not root"
  elif [[ ! -w /sys/fs/cgroup/memory ]]; then
    reason="there is no writable cgroup v1 hierarchy"
  elif ! unshare --net --mount --pid --fork true 2>/dev/null; then
    reason="namespaces cannot be made here"
  elif ! conda_client >/dev/null; then
    reason="there is no micromamba to install Kubernetes with"
  else
    return 0
  fi
  fail "No Docker engine runs, and a cluster without one cannot start: $reason."
}

install_debian_programs() {
  apt_install buildah catatonit conntrack containerd containernetworking-plugins iproute2 \
    iptables mmdebstrap runc
}

install_conda_programs() {
  tool weed >/dev/null
  conda_install "kubernetes-$KUBERNETES_VERSION" "kubernetes-"{server,node}"=$KUBERNETES_VERSION" \
    etcd coredns
  tool kubectl >/dev/null
  tool helm >/dev/null
}

cluster_prepare() {
  install_conda_programs &
  local conda=$!
  install_debian_programs
  exclusively stand-ins make_stand_in_images
  wait "$conda"
}

cluster_running() { [[ -f $STATE/ready ]] && machine_pid control >/dev/null; }

cluster_create() {
  cluster_prepare
  mkdir "$STATE/logs"
  write_credentials
  buildah push --quiet "$PAUSE_IMAGE" "docker-archive:$STATE/pause.tar:$PAUSE_IMAGE"
  machine_start control "$ROOT/dev/native/control-plane"
  wait_until run kubectl get --raw /readyz
  volumes | run kubectl create --filename - >/dev/null
  touch "$STATE/ready"
}

cluster_remove() {
  local node
  for node in "${NODES[@]}"; do node_kill "$node"; done
  machine_kill control
  remove_cgroups
}

# bin/podreduce needs a process that is still in this machine's own network, as our caller is.
cluster_exec() {
  export PATH=$ROOT/dev/native/bin:$PATH PODREDUCE_DEV_OUTSIDE=${PODREDUCE_DEV_OUTSIDE:-$PPID}
  exec nsenter --target "$(machine_pid control)" --net "$@"
}

node_start() {
  local name=node$1
  machine_pid "$name" >/dev/null && return
  (
    join_new_cgroups "$name"
    machine_start "$name" "$ROOT/dev/native/node" "$1"
  )
  run ip link delete "$name" 2>/dev/null || true
  # A fixed hardware address keeps the others' ARP entries right when a node comes back.
  run ip link add "$name" master bridge0 up type veth \
    peer eth0 address "02:00:00:00:00:0$1" netns "$(machine_pid "$name")"
  run ip route replace "$(pod_network "$1")" via "$(node_address "$1")"
  run ip route replace "$SERVICE_NETWORK" via "$(node_address 1)"
}

node_kill() { machine_kill "node$1"; }

# One certificate and one administrator's token serve every component: nothing outside can connect.
write_credentials() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$STATE/tokens.csv"
  openssl genrsa -out "$STATE/accounts.key" 2048 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=podreduce-dev \
    -addext "subjectAltName=IP:$API_ADDRESS,IP:$API_SERVICE_ADDRESS,DNS:kubernetes.default.svc" \
    -keyout "$STATE/api.key" -out "$STATE/api.crt" 2>/dev/null
  cat >"$STATE/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: dev
contexts: [{name: dev, context: {cluster: dev, user: admin}}]
users: [{name: admin, user: {token: "$token"}}]
clusters:
  - name: dev
    cluster:
      server: https://$API_ADDRESS:6443
      certificate-authority-data: $(base64 --wrap 0 "$STATE/api.crt")
YAML
  chmod 600 "$STATE/kubeconfig"
}

# With no provisioner, claims take their pick of folders made in advance on node 1.
volumes() {
  local number
  cat <<YAML
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
YAML
  for number in {1..40}; do
    mkdir -p "$STATE/volumes/$number"
    cat <<YAML
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: folder-$number}
spec:
  storageClassName: standard
  accessModes: [ReadWriteOnce]
  capacity: {storage: 100Gi}
  local: {path: "$STATE/volumes/$number"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]
YAML
  done
}
