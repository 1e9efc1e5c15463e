#!/usr/bin/env bash
# Cross-builds the product, runs it in an emulated machine, and judges what it left behind.
# The caller sets these, and is in the project's root:
#   guest       names tests/guest/GUEST.session and test_GUEST.py, and the folder build-GUEST
#   debian      the architecture as Debian spells it
#   triplet     and as the compiler does
# shellcheck disable=SC2154
source tests/guest/packages.sh

build=$PWD/build-$guest
share=$build/share
compiler=$triplet-gcc-12

cross_build() {
    local libraries program
    scripts/install-packages build guest
    mapfile -t libraries < <(awk '$1 == "build" && $2 ~ /^(lib|zlib)/ { print $2 }' scripts/packages)
    sysroot=$(cached "sysroot-$debian" fetch_sysroot "$debian" "${libraries[@]}")

    # CMake remembers where it found each library.
    grep -qsF "$sysroot" "$build/CMakeCache.txt" || rm -rf "$build"
    PKG_CONFIG_SYSROOT_DIR=$sysroot \
        PKG_CONFIG_LIBDIR=$sysroot/usr/lib/$triplet/pkgconfig:$sysroot/usr/share/pkgconfig \
        scripts/build "$build" --no-warn-unused-cli -DMEMREC_WERROR=ON -DCMAKE_SYSTEM_NAME=Linux \
        -DCMAKE_SYSTEM_PROCESSOR="${triplet%%-*}" -DCMAKE_C_COMPILER="$compiler" \
        -DCMAKE_SYSROOT="$sysroot" -DCMAKE_SKIP_RPATH=ON -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
        -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE}=ONLY
    rm -rf "$share"
    mkdir -p "$share/programs"
    cmake --build "$build" --target tarball &>"$build/tarball.log" || { cat "$build/tarball.log" && exit 1; }
    cp "$build"/memrec-*.tar.gz "$share/memrec.tar.gz"
    for program in straight_loads no_perf; do
        "$compiler" --sysroot="$sysroot" -O2 -g "tests/workloads/$program.c" -o "$share/programs/$program"
    done
    cp "tests/guest/$guest.session" "$share/session.sh"
}

# make_initramfs KERNEL-FOLDER
make_initramfs() {
    local root=$build/initramfs
    rm -rf "$root"
    mkdir -p "$root"/{bin,dev,lib,lib64,opt,proc,share,sys,sysroot,tmp,usr,work}
    cp "$(find "$sysroot" -type f -path '*/bin/busybox')" "$root/bin"
    cp -r "$(find "$1" -type d -path '*/lib/modules')" "$root/lib"
    install tests/guest/init "$root"
    (cd "$root" && find . | cpio --quiet --create --format=newc --owner=0:0) >"$root.cpio"
}

# boot KERNEL-FOLDER CONSOLE QEMU OPTION...
boot() {
    local qemu libraries
    qemu=$(cached qemu fetch_qemu)
    make_initramfs "$1"
    libraries=lib/$(gcc -print-multiarch)
    LD_LIBRARY_PATH=$qemu/usr/$libraries:$qemu/$libraries \
        timeout --foreground 900 "$qemu/usr/bin/$3" -L "$qemu/usr/share/qemu" "${@:4}" \
        -accel tcg -smp 1 -m 2G -nographic -vga none -nic none -no-reboot \
        -kernel "$1"/boot/vmlinu* -initrd "$build/initramfs.cpio" -append "console=$2 quiet panic=-1" \
        -virtfs "local,mount_tag=share,path=$share,security_model=none" \
        -virtfs "local,mount_tag=sysroot,path=$sysroot,security_model=none,readonly=on" \
        </dev/null >"$build/console.log" 2>&1 || true
    if [[ ! -d $share/results ]]; then
        tail -n 40 "$build/console.log"
        echo "The $guest guest did not finish; $build/console.log has its console." >&2
        exit 1
    fi
}

judge() {
    GUEST_RESULTS=$share/results PYTHONPATH=tests/e2e PYTHONDONTWRITEBYTECODE=1 \
        pytest-3 -q "tests/guest/test_$guest.py"
}
