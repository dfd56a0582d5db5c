# Debian's stb_image (libstb-dev), against Clang's analyzer and one ASan dump.
source: .
build: $CC $CFLAGS -I/usr/include/stb harness.c $LIB_FUZZING_ENGINE -lm -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: [clang.sarif, pnm16.asan.txt]
budget: 60s
