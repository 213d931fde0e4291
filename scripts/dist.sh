#!/usr/bin/env bash
# Usage: dist.sh BUILD_DIR VERSION
# Makes BUILD_DIR/dist/gputop, a folder that runs from anywhere on a machine with glibc alone, and
# a tarball of it.
set -euo pipefail
shopt -s nullglob

checkout=$(cd "$(dirname "$0")/.." && pwd -P)
# shellcheck source=scripts/elf.sh
source "$checkout/scripts/elf.sh"

build=$1
dist=$build/dist/gputop
tarball=$build/dist/gputop-$2-linux-$(uname -m).tar.gz
private_root=$checkout/.deps/root

# Linked statically or used as a header, so that ldd does not show them.
readonly COMPILED_IN=(libiberty.a xxhash.h)

# copy_program PATH: keeps the symbols and drops the debug information, which names local files.
copy_program() {
    install -D "$build/$1" "$dist/$1"
    strip --strip-debug "$dist/$1"
    if [[ -n $(patchelf --print-rpath "$dist/$1") ]]; then
        # Removing alone would leave the path's text in the file.
        patchelf --set-rpath '' "$dist/$1"
        patchelf --remove-rpath "$dist/$1"
    fi
}

# copy_licence FILE_NAME: the copyright notice of the Debian package that holds such a file.
copy_licence() {
    local list package notice
    list=$(grep -l -- "/$1\$" /dev/null /var/lib/dpkg/info/lib*.list /var/lib/dpkg/info/zlib*.list \
        "$private_root"/info/*.list | head -n 1) || true
    package=$(basename "$list" .list)
    package=${package%:*}
    for notice in {"$private_root",}"/usr/share/doc/$package/copyright"; do
        if [[ -e $notice ]]; then
            install -D -m 644 "$notice" "$dist/licenses/$package.txt"
            return
        fi
    done
    echo "gputop: found no licence for $1; add it to $dist/licenses before you share this" >&2
}

# Debian's notices refer to the full texts instead of repeating them.
copy_licence_texts() {
    local text
    for text in /usr/share/common-licenses/*; do
        if grep -rqsF "$text" "$dist/licenses"; then
            install -D -m 644 "$text" "$dist/licenses/common/${text##*/}"
        fi
    done
}

copy_libraries() {
    local libraries soname path
    libraries=$(bundleable_libraries "$build/bin/gputop")
    while read -r soname path; do
        [[ -n $soname ]] || continue
        install -m 644 "$path" "$dist/lib/gputop/$soname"
        patchelf --set-rpath "\$ORIGIN" "$dist/lib/gputop/$soname"
        copy_licence "$soname"
    done <<<"$libraries"
    # An RPATH, unlike a RUNPATH, wins over the LD_LIBRARY_PATH that a user has set for the job.
    patchelf --force-rpath --set-rpath "\$ORIGIN/../lib/gputop" "$dist/bin/gputop"
}

copy_unwinder() {
    local unwind soname
    cp "$build"/lib/gputop/libgputop-*.so "$dist/lib/gputop"
    unwind=$("$checkout/scripts/find-library.sh" libunwind.so.8)
    for soname in libunwind.so.8 $(bundleable_libraries "$unwind" | cut -d' ' -f1); do
        copy_licence "$soname"
    done
}

copy_terminfo() {
    local entry name
    for entry in {/usr/share,/lib}/terminfo/?/{xterm,xterm-256color,screen*,tmux*,linux,vt100}; do
        name=${entry##*/}
        install -D -m 644 "$entry" "$dist/share/terminfo/${name:0:1}/$name"
    done
}

rm -rf "$build/dist"
copy_program bin/gputop
copy_program lib/gputop/libgputop.so
copy_program lib/gputop/job-keeper
copy_libraries
copy_unwinder
copy_terminfo
for file in "${COMPILED_IN[@]}"; do
    copy_licence "$file"
done
copy_licence_texts
cp -r "$checkout"/{README.md,LICENSE,docs} "$dist"

tar --create --gzip --file "$tarball" --directory "$build/dist" \
    --sort=name --owner=0 --group=0 --numeric-owner gputop
echo "gputop: made $dist and $tarball"
