#!/usr/bin/env bash
# Usage: unpack-debs.sh DEPS_DIR PACKAGE...
# Without root, unpacks Debian packages and what they depend on into DEPS_DIR/root, and adjusts
# them to work from there with no environment variable but PATH.
set -euo pipefail
shopt -s nullglob

apt_dir=$1/apt
root=$1/root
libdir=$root/usr/lib/$(uname -m)-linux-gnu
shift
PATH=$PATH:$root/usr/bin

private_apt() {
    apt-get -o Dir::State::Lists="$apt_dir/lists" -o Dir::Cache="$apt_dir/cache" \
        -o Debug::NoLocking=true "$@"
}

# Leaves out upgrades ("Inst NAME [OLD] ..."): a second libc would not match the system's loader.
packages_to_add() {
    private_apt install --simulate --no-install-recommends "$@" |
        awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }'
}

unpack() {
    local package=$1
    [[ -e $root/info/$package.list ]] && return
    (cd "$apt_dir" && private_apt download "$package")
    dpkg-deb --fsys-tarfile "$apt_dir/${package}_"*.deb |
        tar --extract --verbose --keep-directory-symlink --directory "$root" >"$apt_dir/files"
    mv "$apt_dir/files" "$root/info/$package.list"
    rm "$apt_dir/${package}_"*.deb
}

# A link may point from one of our packages into one of the system's, or by an absolute path into
# one of ours.
mend_links() {
    local link target
    find "$root/usr" -xtype l | while read -r link; do
        target=$(realpath --canonicalize-missing "$link")
        if [[ -e $root$target ]]; then
            ln -sfnr "$root$target" "$link"
        elif [[ -e ${target#"$root"} ]]; then
            ln -sfn "${target#"$root"}" "$link"
        fi
    done
}

# libc.so and others are text that names libraries by absolute path. Bare names are searched for.
mend_linker_scripts() {
    local file
    for file in "$libdir"/*.so; do
        if [[ ! -L $file ]] && grep -qI GROUP "$file"; then
            sed -i -E 's#(/usr)?/lib/[a-z0-9_]+-linux-gnu/##g' "$file"
        fi
    done
}

# Unlike LD_LIBRARY_PATH, a run path does not leak into the jobs that tests and the demo start.
mend_run_paths() {
    local file
    find "$root/usr/bin" "$root/usr/lib" -type f \( -executable -o -name '*.so*' \) |
        while read -r file; do
            if [[ $(ldd "$file" 2>/dev/null) == *'=> not found'* ]]; then
                patchelf --force-rpath --add-rpath \
                    "\$ORIGIN/$(realpath --relative-to "${file%/*}" "$libdir")" "$file"
            fi
        done
}

mkdir -p "$apt_dir"/{lists/partial,cache/archives/partial} "$root"/{info,usr/bin} "$libdir"
ln -sfn usr/bin "$root/bin"
ln -sfn usr/lib "$root/lib"

command -v patchelf >/dev/null || set -- "$@" patchelf
# One unreachable source fails the update, though the others may have all that we need.
private_apt update || true
packages=$(packages_to_add "$@")
for package in $packages; do
    unpack "$package"
done
mend_links
mend_linker_scripts
mend_run_paths
