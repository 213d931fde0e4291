# shellcheck shell=bash
# How to install a Debian package or a wheel. Sourced by scripts that have set $checkout.

deps=${checkout:?}/.deps
venv_python=$deps/venv/bin/python
PATH=$PATH:$deps/root/usr/bin
missing_packages=()

say() {
    echo "gputop: $*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Holds the lock until the script ends: a parallel make checks several groups at once.
lock_deps() {
    mkdir -p "$deps"
    exec 9>"$deps/lock"
    flock 9
}

# logged COMMAND...: shows the command's output only if it fails.
logged() {
    "$@" >"$deps/install.log" 2>&1 </dev/null && return
    tail -n 20 "$deps/install.log" >&2
    die "the installation failed; its whole output is in $deps/install.log"
}

# need PACKAGE PROBE...: notes the Debian package as missing unless the probe succeeds.
need() {
    "${@:2}" >/dev/null 2>&1 || missing_packages+=("$1")
}

# apt_install [SUDO...]
apt_install() {
    local apt=("$@" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
    # One unreachable source fails the update, though the others may have all that we need.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends "${missing_packages[@]}"
}

install_missing_packages() {
    ((${#missing_packages[@]})) || return 0
    have apt-get ||
        die "no apt-get here; install your system's equivalents of: ${missing_packages[*]}"
    if ((EUID == 0)); then
        say "installing with apt-get: ${missing_packages[*]}"
        logged apt_install
    elif sudo -n true 2>/dev/null; then
        say "installing with sudo apt-get: ${missing_packages[*]}"
        logged apt_install sudo -n
    else
        say "no root, so unpacking into .deps/: ${missing_packages[*]}"
        logged "$checkout/scripts/deps/unpack-debs.sh" "$deps" "${missing_packages[@]}"
    fi
    missing_packages=()
}

need_python() {
    need python3 python3 -c 'import ssl, venv'
}

find_pip_wheel() {
    compgen -G '/usr/share/python-wheels/pip-*.whl' ||
        compgen -G "$deps/root/usr/share/python-wheels/pip-*.whl"
}

# pip_install ARGUMENT...: into .deps/venv, unless the arguments name a --target.
pip_install() {
    need_python
    install_missing_packages
    # Debian keeps ensurepip in a package that works only when installed by root.
    [[ -x $venv_python ]] ||
        logged python3 -m venv --without-pip --system-site-packages "$deps/venv"
    local pip=(-m pip)
    if ! "$venv_python" -m pip --version >/dev/null 2>&1; then
        need python3-pip-whl find_pip_wheel
        install_missing_packages
        pip=("$(find_pip_wheel | tail -n 1)/pip")
    fi
    logged "$venv_python" "${pip[@]}" install --no-cache-dir --only-binary :all: "$@"
}

# need_wheel NAME VERSION
need_wheel() {
    local query="import importlib.metadata as m; print(m.version('$1'))"
    [[ $("$venv_python" -c "$query" 2>/dev/null) == "$2" ]] && return
    say "installing with pip into .deps/: $1 $2"
    pip_install "$1==$2"
}
