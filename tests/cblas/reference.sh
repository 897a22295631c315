#!/bin/sh
# usage: reference.sh FOLDER_OF_THE_BLAS_TEST_PROGRAMS LIBRARY
set -eux

# Runs a program on its own input with the other routines switched off, and shows who defines what.
run() {
    sed -E '/gemm|GEMM/!s/^((S|cblas_s)[A-Za-z0-9]+ +)T/\1F/' "$folder/$2" |
        LD_DEBUG=bindings LD_LIBRARY_PATH=$folder LD_PRELOAD=$library "$folder/$1" 2>bindings.txt
    grep -q "to $library .*\`$3'" bindings.txt
}

folder=$1 library=$2
rm -f sblat3.out
run xblat3s sblat3.in sgemm_
test "$(grep -c 'SGEMM  *PASSED' sblat3.out)" = 2
run xscblat3 sin3 cblas_sgemm >cblas.out
test "$(grep -c 'cblas_sgemm  *PASSED' cblas.out)" = 3
