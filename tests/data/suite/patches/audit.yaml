# Fixes that the tree lacks and changes that it has, in a program that reads its standard input.
build: $CC $CFLAGS tool.c -o tool
harnesses:
  - run: ./tool
    seeds: seeds/
reports: [fixes.diff, changes.diff]
