#!/bin/sh
# Installs pairs of Kubernetes and etcd releases into DIR/<pair>/, without touching the system.
# Usage: get-binaries.sh DIR [PAIR...]    A pair is k<Kubernetes version>-e<3.4 or 3.5>.
# Needs micromamba (Kubernetes, from conda-forge) and a Debian system with its package lists (etcd).
set -eu
[ $# -ge 1 ] || { echo "usage: $0 DIR [PAIR...]" >&2; exit 2; }
mkdir -p "$1"
root=$(realpath "$1")
shift
[ $# -ge 1 ] || set -- k1.29.4-e3.5 k1.34.3-e3.5 k1.32.3-e3.5 k1.31.4-e3.5 \
    k1.29.4-e3.4 k1.25.3-e3.4 k1.18.8-e3.4
store=$root/.store
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch" # apt downloads as a user of its own.

get_kubernetes() {
    [ -x "$store/k$1/bin/kube-apiserver" ] ||
        micromamba create -q -y -p "$store/k$1" --override-channels -c conda-forge --no-deps \
            "kubernetes-server=$1"
}

# conda-forge stops at etcd 3.4, and each Debian release has one etcd, so the release picks the version.
# apt gets a state of its own, which keeps another release's packages out of the system's lists.
get_etcd() {
    [ ! -x "$store/e$1/usr/bin/etcd" ] || return 0
    case $1 in
    3.4) suite=bookworm ;;
    3.5) suite=trixie ;;
    *) echo "no Debian release is known to have etcd $1" >&2; exit 2 ;;
    esac
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    [ -n "$mirror" ] || { echo "no Debian mirror is known; run apt-get update" >&2; exit 1; }
    state=$scratch/$suite
    mkdir -p "$state/lists/partial" "$state/parts" "$store/e$1"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/list"
    cat >"$state/apt.conf" <<CONF
Dir::Etc::SourceList "$state/list";
Dir::Etc::SourceParts "$state/parts";
Dir::State::Lists "$state/lists";
Dir::State::Status "/dev/null";
Dir::Cache "$state";
CONF
    [ "$(id -u)" != 0 ] || chown -R _apt "$state"
    apt-get -qq -c "$state/apt.conf" update
    (cd "$state" && apt-get -qq -c apt.conf download etcd-server etcd-client)
    for package in "$state"/*.deb; do
        dpkg -x "$package" "$store/e$1"
    done
}

for pair; do
    case $pair in
    k*-e*) ;;
    *) echo "$pair is not a pair such as k1.29.4-e3.5" >&2; exit 2 ;;
    esac
    kubernetes=${pair%-e*}
    kubernetes=${kubernetes#k}
    etcd=${pair#*-e}
    get_kubernetes "$kubernetes"
    get_etcd "$etcd"
    mkdir -p "$root/$pair"
    ln -sfr "$store/e$etcd/usr/bin/etcd" "$store/e$etcd/usr/bin/etcdctl" "$root/$pair/"
    for name in kube-apiserver kube-controller-manager kube-scheduler; do
        ln -sfr "$store/k$kubernetes/bin/$name" "$root/$pair/"
    done
    echo "$pair: $("$root/$pair/kube-apiserver" --version), $("$root/$pair/etcd" --version | head -n 1)"
done
