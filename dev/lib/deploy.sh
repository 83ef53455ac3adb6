# Puts this checkout's images and chart on the development cluster.

OPERATOR_IMAGE=localhost/podreduce-operator:dev
WORKER_IMAGE=localhost/podreduce-worker:dev
# The commit to upgrade from. `make compat` also tries the earlier releases, db2ff32 and 1b26cca.
RELEASE=${PODREDUCE_TEST_RELEASE:-d2f6385}

build_images() {
  echo "Building the images" >&2
  image_build "$WORKER_IMAGE" --file "$ROOT/worker-image/Dockerfile" --target worker "$ROOT"
  image_build "$OPERATOR_IMAGE" --file "$ROOT/worker-image/Dockerfile" --target operator "$ROOT"
}

deploy() {
  local image workload force=--force-conflicts
  [[ $HELM_VERSION != 3* ]] || force=
  build_images
  # Before bash 4.4, and so on macOS, an empty array counts as unset.
  for image in ${BACKEND_IMAGES[@]+"${BACKEND_IMAGES[@]}"} "$WORKER_IMAGE" "$OPERATOR_IMAGE"; do image_load "$image"; done
  echo "Installing the chart" >&2
  values >"$STATE/values.yaml"
  run helm upgrade --install podreduce "$ROOT/charts/podreduce" --values "$STATE/values.yaml" \
    --namespace podreduce --create-namespace $force >/dev/null
  # Not `helm --wait`: interrupted, it leaves the release locked.
  for workload in statefulset/podreduce-store deployment/podreduce-operator; do
    run kubectl rollout status --namespace podreduce --timeout 180s "$workload" >/dev/null
  done
}

# Builds the last release's images, with the tag `released`, and prints the folder of its chart.
build_release() {
  local source=$CACHE/release-$RELEASE
  git -C "$ROOT" cat-file -e "$RELEASE" 2>/dev/null || return 0 # a shallow clone lacks it
  mkdir -p "$source"
  # With the file modes of a checkout, or the build would not reuse the layers of our own images.
  git -C "$ROOT" -c tar.umask=022 archive "$RELEASE" | tar --extract --directory "$source"
  local file=$source/worker-image/Dockerfile
  [[ -f $file ]] || file=$source/Dockerfile # as in db2ff32
  local worker=(--file "$file" --target worker) operator=(--file "$file" --target operator)
  if [[ -f $source/operator/Dockerfile ]]; then # as in 1b26cca
    worker=(--file "$file")
    operator=(--file "$source/operator/Dockerfile")
  fi
  image_build "${WORKER_IMAGE%:*}:released" "${worker[@]}" "$source" || return
  image_build "${OPERATOR_IMAGE%:*}:released" "${operator[@]}" "$source" || return
  echo "$source/charts/podreduce"
}

load_release() {
  local chart image
  chart=$(exclusively release build_release)
  [[ $chart ]] || return 0
  for image in "$WORKER_IMAGE" "$OPERATOR_IMAGE"; do image_load "${image%:*}:released" >&2; done
  echo "$chart"
}

values() {
  cat <<YAML
jobNamespaces: [default]
operator:
  image: {repository: ${OPERATOR_IMAGE%:*}, tag: ${OPERATOR_IMAGE##*:}}
  # The tag never changes, so this is what restarts the operator after a new build.
  podAnnotations: {podreduce.io/image-id: "$(image_id "$OPERATOR_IMAGE")"}
  nodeSelector: {kubernetes.io/hostname: node1}
worker:
  image: {repository: ${WORKER_IMAGE%:*}, tag: ${WORKER_IMAGE##*:}}
  allowedServiceAccounts: [trusted]
  resources: {requests: {cpu: 50m}}
store:
  nodeSelector: {kubernetes.io/hostname: node1}
  $BACKEND_STORE_VALUES
YAML
}
