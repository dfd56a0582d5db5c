# Values that are read before they are written, beside those that are not.
build: $CC $CFLAGS harness.c $LIB_FUZZING_ENGINE -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: [markers.sarif]
