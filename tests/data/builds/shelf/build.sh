#!/bin/bash -eu
# As OSS-Fuzz projects write it: nothing is quoted.
$CC $CFLAGS -c $SRC/lib/*.c
$CC $CFLAGS -I$SRC/lib -c $SRC/fuzz.c -o $WORK/fuzz.o
$CXX $CXXFLAGS $LIB_FUZZING_ENGINE $WORK/fuzz.o shelf.o share.o -o $WORK/shelf_fuzzer
install -s $WORK/shelf_fuzzer $OUT/
printf '[libfuzzer]\nmax_len = 16\n' > $OUT/shelf_fuzzer.options
