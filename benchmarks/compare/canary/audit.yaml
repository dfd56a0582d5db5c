source: .
build: $CC $CFLAGS harness.c $LIB_FUZZING_ENGINE -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: bugs/*.txt
budget: 60s
