#!/usr/bin/env bash
# Installs a build, moves the copy, and builds the example against it in every supported way.
set -euo pipefail
source=$1 build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$build" --prefix first >/dev/null
mv first prefix
cp -r "$source/examples" .
library=$(find "$PWD/prefix" -name libcliffless.so)
export PKG_CONFIG_PATH=${library%/*}/pkgconfig

expect() {
    [ "$2" = "$3" ] || { echo "$1: expected '$3', got '$2'" && exit 1; }
}

# Sixteen channels of ones under four and nine taps, plus the bias.
answer="corner 64.5, centre 144.5"

cmake -S examples -B by-cmake -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
cmake --build by-cmake >/dev/null
expect "CMake package" "$(by-cmake/convolve)" "$answer"

read -ra flags < <(pkg-config --cflags --libs cliffless)
cc -std=c11 -pedantic -Wall -Werror examples/convolve.c "${flags[@]}" -o shared
expect "pkg-config" "$(LD_LIBRARY_PATH=${library%/*} ./shared)" "$answer"

read -ra flags < <(pkg-config --cflags --libs --static cliffless)
cc examples/convolve.c "${flags[@]/#-lcliffless/-l:libcliffless.a}" -o static
expect "static library" "$(./static)" "$answer"

c++ -pedantic -Wall -Werror -fsyntax-only -x c++ prefix/include/cliffless.h
prefix/bin/cliffless run --device cpu c4,8x8,k4,f3 >/dev/null

needed=$(readelf -d "$library" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p')
expect "libraries besides libc's" "$(grep -Ev '^(libc|libdl|libpthread|ld-linux.*)\.so' <<<"$needed")" ""
declared=$(sed -n 's/^CLF_API.*[ *]\(clf_[a-z_]*\)(.*/\1/p' prefix/include/cliffless.h | sort)
expect "exports" "$(nm -D --defined-only "$library" | cut -d' ' -f3 | sort)" "$declared"
