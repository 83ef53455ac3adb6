# Images with no registry: Buildah builds them on stand-ins made from Debian's packages.

BASE_IMAGE=localhost/python:dev
BUILD_IMAGE=localhost/python-build:dev
STORE_IMAGE=localhost/seaweedfs:dev
BACKEND_IMAGES=("$STORE_IMAGE")
BACKEND_STORE_VALUES="image: {repository: ${STORE_IMAGE%:*}, tag: ${STORE_IMAGE##*:}}"

# What python:slim has and jobs may count on.
BASE_PACKAGES=base-files,bash,coreutils,dash,diffutils,findutils,grep,gzip,libc-bin,libstdc++6,mawk
BASE_PACKAGES+=,python-is-python3,python3-venv,sed,tar,tzdata

# image_build NAME ARGUMENT...: the arguments are those of `docker build`.
image_build() {
  buildah build --quiet --layers --isolation chroot --pull-never \
    --build-arg "BUILD_IMAGE=$BUILD_IMAGE" --build-arg "BASE_IMAGE=$BASE_IMAGE" \
    --tag "$1" "${@:2}" >/dev/null
}

image_id() { buildah images --quiet --no-trunc "$1" 2>/dev/null; }

image_load() { exclusively load load_on_nodes "$1"; }

load_on_nodes() {
  local id node stale=() jobs=()
  id=$(image_id "$1") || fail "Buildah has no image named $1"
  for node in "${NODES[@]}"; do
    if machine_pid "node$node" >/dev/null && [[ $(cat "$(load_record "$node" "$1")" 2>&1) != "$id" ]]; then
      stale+=("$node")
    fi
  done
  ((${#stale[@]})) || return 0
  export_image "$1" "$STATE/image"
  for node in "${stale[@]}"; do
    { import_missing_blobs "$node" "$STATE/image" && echo "$id" >"$(load_record "$node" "$1")"; } &
    jobs+=($!)
  done
  wait_for_all "${jobs[@]}"
  rm -r "$STATE/image"
}

load_record() { echo "$STATE/node$1/loaded-${2//\//-}"; }

# An OCI layout, put together by hand because Buildah's own spends most of its time on gzip.
export_image() {
  local manifest=$2/blobs/sha256/manifest.json digest
  rm -rf "$2"
  mkdir -p "$2/blobs"
  buildah push --quiet --disable-compression --format oci "$1" "dir:$2/blobs/sha256"
  digest=$(sha256sum <"$manifest" | cut -d' ' -f1)
  echo '{"imageLayoutVersion": "1.0.0"}' >"$2/oci-layout"
  cat >"$2/index.json" <<JSON
{
  "schemaVersion": 2,
  "manifests": [{
    "mediaType": "application/vnd.oci.image.manifest.v1+json",
    "digest": "sha256:$digest",
    "size": $(wc -c <"$manifest"),
    "annotations": {"io.containerd.image.name": "$1"}
  }]
}
JSON
  mv "$manifest" "$2/blobs/sha256/$digest"
}

import_missing_blobs() {
  local ctr=(nsenter --target "$(machine_pid "node$1")" --mount --net --pid ctr --namespace k8s.io)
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
  rm -rf "$root"/usr/share/{doc,info,locale,man}
  # This machine's certificates let pip through a proxy that inspects TLS.
  install -D -m 644 {,"$root"}/etc/ssl/certs/ca-certificates.crt
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin \
    --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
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
