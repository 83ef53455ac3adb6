# Puts this checkout's images and chart on the development cluster.

OPERATOR_IMAGE=localhost/podreduce-operator:dev
WORKER_IMAGE=localhost/podreduce-worker:dev

build_images() {
  echo "Building the images" >&2
  image_build "$WORKER_IMAGE" "$ROOT/worker-image/Dockerfile"
  image_build "$OPERATOR_IMAGE" "$ROOT/operator/Dockerfile"
}

deploy() {
  local image workload
  build_images
  for image in "${BACKEND_IMAGES[@]}" "$WORKER_IMAGE" "$OPERATOR_IMAGE"; do image_load "$image"; done
  echo "Installing the chart" >&2
  values >"$STATE/values.yaml"
  run helm upgrade --install podreduce "$ROOT/charts/podreduce" --values "$STATE/values.yaml" \
    --namespace podreduce --create-namespace --force-conflicts >/dev/null
  # Not `helm --wait`: interrupted, it leaves the release locked.
  for workload in statefulset/podreduce-store deployment/podreduce-operator; do
    run kubectl rollout status --namespace podreduce --timeout 180s "$workload" >/dev/null
  done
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
