# Finds programs, and installs the missing ones from conda-forge or Debian.

# Prints a program's path: a pinned copy in the cache or, with no conda client, the one on PATH.
tool() {
  local package
  case $1 in
    actionlint) package=actionlint=1.7 ;;
    garage) package=garage=2.2 ;;
    helm) package=kubernetes-helm=$HELM_VERSION ;;
    kind) package=kubernetes-kind ;;
    kubectl) package=kubernetes-client=$KUBERNETES_VERSION ;;
    minio) package=minio-server ;;
    weed) package=seaweedfs=4.18 ;;
    *) fail "no tool named $1: there are actionlint, garage, helm, kind, kubectl, minio and weed" ;;
  esac
  if ! conda_client >/dev/null && command -v "$1"; then return; fi
  conda_install "${package/=/-}" "$package" || return
  echo "$CACHE/tools/${package/=/-}/bin/$1"
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# conda_install NAME PACKAGE...: makes $CACHE/tools/NAME hold those packages.
conda_install() {
  conda_installed "$@" || exclusively conda conda_create "$@"
}

conda_installed() { [[ $(cat "$CACHE/tools/$1/packages" 2>/dev/null) == "${*:2}" ]]; }

conda_create() {
  local prefix=$CACHE/tools/$1 client
  conda_installed "$@" && return # by whoever held the lock before
  client=$(conda_client) || fail "$1 is not installed, and there is no micromamba to install it with"
  rm -rf "$prefix"
  "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${@:2}" >&2 || fail "could not install $1 from conda-forge"
  echo "${*:2}" >"$prefix/packages"
}

apt_install() {
  apt_installed "$@" || exclusively apt apt_get "$@"
}

apt_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null |
    grep -cx installed) == "$#" ]]
}

apt_get() {
  echo "Installing from Debian: $*" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install --yes -qq --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io "$@" >/dev/null
}
