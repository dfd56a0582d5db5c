# Debian's stb_image (libstb-dev), against Clang's analyzer and one ASan dump, both made from Debian 12's version.
# Without root, scripts/setup unpacks the headers into stb/.
source: .
build: $CC $CFLAGS -I/usr/include/stb -Istb harness.c $LIB_FUZZING_ENGINE -lm -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: [clang.sarif, pnm16.asan.txt]
budget: 60s
