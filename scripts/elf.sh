# shellcheck shell=bash
# Questions about ELF files, for the scripts that copy shared libraries.

# Prints "SONAME PATH" for each library that FILE loads, directly or not, except glibc's own.
bundleable_libraries() {
    ldd "$1" | awk '
        $2 != "=>" || $1 ~ /^(lib(c|m|dl|rt|pthread|util|resolv)\.so|.*ld-linux)/ { next }
        $3 == "not" { print "gputop: cannot find " $1 > "/dev/stderr"; exit 1 }
        { print $1, $3 }'
}
