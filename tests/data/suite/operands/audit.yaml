# Faults of one statement, each beside operands, lines and classes that are not its own.
build: $CC $CFLAGS harness.c $LIB_FUZZING_ENGINE -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: [markers.sarif]
