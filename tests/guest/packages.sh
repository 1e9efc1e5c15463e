#!/usr/bin/env bash
# Unpacks Debian packages of any architecture into a cache, from the mirror that apt already uses.
# It keeps an apt state of its own: it needs no root, and changes nothing outside the cache.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/memrec-guests
# shellcheck source=/dev/null
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
host=$(dpkg --print-architecture)

# use_apt ARCHITECTURE: points apt at that architecture's packages, with none installed.
use_apt() {
    local state=$cache/apt/$1 mirror
    # shellcheck disable=SC2016 # These are apt's own variables.
    mirror=$(env -u APT_CONFIG apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
        awk -v suite="$suite" '$1 == suite && !seen++ { print $2 }')
    if [[ -z $mirror ]]; then
        echo "apt has no source for '$suite'; the guests need Debian 12 or later." >&2
        exit 1
    fi
    mkdir -p "$state"/{lists/partial,cache,none}
    printf 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n' \
        "$mirror" "$suite" "$mirror" "$suite-backports" >"$state/sources.list"
    cat >"$state/apt.conf" <<END
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT { Architecture "$1"; Architectures { "$1"; }; Install-Recommends "false"; };
APT::Sandbox::User "$(id -un)";
Dir::Etc { SourceList "$state/sources.list"; SourceParts "$state/none"; };
Dir::State { Lists "$state/lists"; Status "/dev/null"; Extended_States "$state/states"; };
Dir::Cache "$state/cache";
END
    apt_options=(-qq -c "$state/apt.conf")
    apt-get "${apt_options[@]}" update
}

# The packages, as NAME=VERSION, that `apt-get install` would add with these arguments.
closure() {
    apt-get "${apt_options[@]}" --simulate install "$@" |
        sed -nE 's/^Inst ([^ ]+) (\[[^]]*\] )?\(([^ ]+) .*/\1=\3/p'
}

# unpack FOLDER PACKAGE...
unpack() {
    local downloads=$1/.downloads package link
    mkdir -p "$downloads"
    (cd "$downloads" && apt-get "${apt_options[@]}" download "${@:2}")
    for package in "$downloads"/*.deb; do
        dpkg --extract "$package" "$1"
    done
    rm -r "$downloads"
    # An absolute link would lead out of the folder, and the linker would pick a static library.
    find "$1" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
}

# cached NAME FUNCTION ARGUMENT...: prints the folder that `FUNCTION FOLDER ARGUMENT...` has
# filled, now or in an earlier run with the same arguments and the same code.
cached() {
    local key folder
    key=$({ echo "$suite" "$@" && declare -f "$2" unpack; } | sha1sum)
    folder=$cache/$1-${key:0:12}
    mkdir -p "$cache"
    (
        flock 9
        if [[ ! -e $folder/.complete ]]; then
            echo "Fetching $1 into $cache"
            rm -rf "$cache/$1"-*
            mkdir "$folder"
            "$2" "$folder" "${@:3}"
            touch "$folder/.complete"
        fi
    ) >&2 9>"$cache/lock"
    echo "$folder"
}

# Before version 10, QEMU counts POWER's events and never raises their interrupt.
fetch_qemu() {
    local packages
    use_apt "$host"
    # With all its libraries, but for those that must match the host's dynamic loader.
    mapfile -t packages < <(closure --target-release "$suite-backports" qemu-system-{ppc,arm} |
        grep -E '^(qemu|lib|zlib)' | grep -vE '^lib(c6|crypt1|perl|python)')
    unpack "$1" "${packages[@]}"
}

# fetch_sysroot FOLDER ARCHITECTURE LIBRARY...: the libraries, without the programs they ask for.
fetch_sysroot() {
    local packages
    use_apt "$2"
    mapfile -t packages < <(closure coreutils "${@:3}" |
        grep -E '^(lib|zlib|uuid-dev|linux-libc-dev|coreutils)' | grep -vE '^lib(perl|python)')
    unpack "$1" "${packages[@]}" busybox-static
}

# fetch_kernel FOLDER ARCHITECTURE FLAVOUR [headers]
fetch_kernel() {
    local needed packages
    use_apt "$2"
    needed=$(closure "linux-image-$3" ${4:+"linux-headers-$3"})
    mapfile -t packages < <(grep -E '^linux-(image|headers)-[0-9]' <<<"$needed")
    unpack "$1" "${packages[@]}"
    # Only the drivers of the shared folder are ever loaded.
    find "$1" -name '*.ko*' ! -regex '.*/\(9p\|netfs\|fscache\|drivers/virtio\)/[^/]*' -delete
    [[ ${4:-} ]] || return 0

    use_apt "$host"
    unpack "$1" "$(grep '^linux-kbuild' <<<"$needed")"
    sed -i "s|/usr/src/|$1/usr/src/|" "$1"/usr/src/linux-headers-*-"$3"/Makefile
}
