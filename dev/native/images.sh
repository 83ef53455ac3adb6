# Images with no registry: Buildah builds them on stand-ins made from Debian's packages.

BASE_IMAGE=localhost/python:dev
BUILD_IMAGE=localhost/python-build:dev
STORE_IMAGE=localhost/seaweedfs:dev
BACKEND_IMAGES=("$STORE_IMAGE")
BACKEND_STORE_VALUES="image: {repository: ${STORE_IMAGE%:*}, tag: ${STORE_IMAGE##*:}}"

# What python:slim has and jobs may count on.
BASE_PACKAGES=base-files,bash,coreutils,dash,diffutils,findutils,grep,gzip,libc-bin,libstdc++6,mawk
BASE_PACKAGES+=,python-is-python3,python3-venv,sed,tar,tzdata

# image_build NAME DOCKERFILE
image_build() {
  # The host's certificates let pip through a proxy that inspects TLS.
  buildah build --quiet --layers --isolation chroot --pull-never \
    --volume /etc/ssl/certs:/etc/ssl/certs:ro \
    --build-arg "BUILD_IMAGE=$BUILD_IMAGE" --build-arg "BASE_IMAGE=$BASE_IMAGE" \
    --tag "$1" --file "$2" "$ROOT" >/dev/null
}

image_id() { buildah images --quiet --no-trunc "$1" 2>/dev/null; }

image_load() { exclusively load load_on_nodes "$1"; }

load_on_nodes() {
  local layout=$STATE/images/${1//[\/:]/-} node jobs=()
  mkdir -p "$layout"
  rm -f "$layout/index.json"
  buildah push --quiet --disable-compression "$1" "oci:$layout:$1"
  for node in "${NODES[@]}"; do
    machine_pid "node$node" >/dev/null || continue
    import_missing_blobs "node$node" "$layout" &
    jobs+=($!)
  done
  wait_for_all "${jobs[@]}"
}

import_missing_blobs() {
  local ctr=(nsenter --target "$(machine_pid "$1")" --mount --net --pid ctr --namespace k8s.io)
  wait_until "${ctr[@]}" version
  "${ctr[@]}" content list --quiet | tr : / |
    tar --create --exclude-from - --directory "$2" oci-layout index.json blobs |
    "${ctr[@]}" images import - >/dev/null
}

make_stand_in_images() {
  local jobs=()
  unless_present "$BASE_IMAGE" make_debian_image "$BASE_PACKAGES" &
  jobs+=($!)
  unless_present "$BUILD_IMAGE" make_debian_image "$BASE_PACKAGES,gcc,libc6-dev,python3-dev" &
  jobs+=($!)
  wait_for_all "${jobs[@]}"
  unless_present "$PAUSE_IMAGE" make_pause_image
  unless_present "$STORE_IMAGE" make_store_image
}

# unless_present IMAGE MAKER ARGUMENT...: the maker fills a container and prints its name.
unless_present() {
  local container
  [[ -z $(image_id "$1") ]] || return 0
  container=$(set -e; "${@:2}")
  buildah commit --quiet --rm "$container" "$1" >/dev/null
}

# Unpacking the packages takes a fraction of the time of installing them, and leaves little undone.
make_debian_image() {
  local container root
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  mmdebstrap --quiet --variant extract --include "$1" bookworm "$root" "$DEBIAN_SOURCES" >&2
  ln -s mawk "$root/usr/bin/awk"
  echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
  mkdir -p "$root/etc/ssl/certs"
  rm -rf "$root"/usr/share/{doc,info,locale,man}
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin \
    --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
  cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
  echo "$container"
}

make_pause_image() {
  local container
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$(command -v catatonit)" /pause
  buildah config --entrypoint '["/pause", "-P"]' "$container"
  echo "$container"
}

make_store_image() {
  local container weed
  weed=$(tool weed)
  container=$(buildah from "$BASE_IMAGE")
  buildah copy --quiet "$container" "$weed" /usr/bin/weed
  echo "$container"
}
