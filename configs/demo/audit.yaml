# A small main() program with one bug of each common class, and one finding that can never fail.
source: .
build: $CC $CFLAGS -Iinclude src/main.c src/core/util.c src/net/util.c -o demo
harnesses:
  - run: ./demo @@
    seeds: seeds/
reports: [unity.sarif]
budget: 10s
