# Places and helpers that every development script shares.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Outside the checkout, so that every clone finds the same programs and the same cluster.
CACHE=${PODREDUCE_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/podreduce}
STATE=$CACHE/cluster
NODES=(1 2)

fail() { echo "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

wait_until() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 0.2
  done
}

# exclusively LOCK COMMAND...: runs the command while no other holds that lock.
exclusively() {
  mkdir -p "$CACHE"
  (
    if have flock; then flock 9; fi # macOS has none
    "${@:2}"
  ) 9>"$CACHE/$1.lock"
}

# Waits for every given background job, and fails if any did.
wait_for_all() {
  local job status=0
  for job in "$@"; do wait "$job" || status=$?; done
  return "$status"
}

# `make compat` sets older ones.
KUBERNETES_VERSION=${KUBERNETES_VERSION:-1.34}
HELM_VERSION=${HELM_VERSION:-4.2}
