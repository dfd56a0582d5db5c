source: .
build: $CC $CFLAGS -I/usr/include/stb harness.c $LIB_FUZZING_ENGINE -lm -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: bugs/*.txt
budget: 60s
