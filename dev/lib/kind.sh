# The cluster where a Docker engine runs: kind, with two workers named as the native nodes are.

KIND_CLUSTER=podreduce
BACKEND_IMAGES=()
BACKEND_STORE_VALUES=

run_kind() { "$(tool kind)" "$@" --name "$KIND_CLUSTER"; }
container_of() { echo "$KIND_CLUSTER-worker${1#1}"; } # kind leaves the first one unnumbered

cluster_available() {
  docker info >/dev/null 2>&1 || fail "The Docker engine has stopped."
  conda_client >/dev/null || { have kind && have kubectl && have helm; } ||
    fail "A cluster needs kind, kubectl and helm, or micromamba to install them with."
}

cluster_prepare() {
  local name
  for name in kind kubectl helm; do tool "$name" >/dev/null; done
}

cluster_running() {
  [[ -f $STATE/kubeconfig ]] &&
    [[ $(docker inspect --format '{{.State.Running}}' "$KIND_CLUSTER-control-plane" 2>&1) == true ]]
}

cluster_create() {
  cluster_prepare
  cluster_remove
  run_kind create cluster --kubeconfig "$STATE/kubeconfig" --config "$ROOT/dev/kind.yaml"
}

cluster_remove() { run_kind delete cluster --kubeconfig "$STATE/kubeconfig"; }
cluster_exec() { exec "$@"; }

node_start() { docker start "$(container_of "$1")" >/dev/null; }
node_kill() { docker stop --time 0 "$(container_of "$1")" >/dev/null; }

image_build() { docker build --quiet --tag "$1" "${@:2}" >/dev/null; }
image_id() { docker image inspect --format '{{.Id}}' "$1" 2>/dev/null; }
image_load() { run_kind load docker-image "$1"; }
