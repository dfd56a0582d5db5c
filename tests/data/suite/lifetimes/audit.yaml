# Objects that are freed, used and lost in several ways, in a main() program with three files of one name.
build: $CC $CFLAGS main.c core/util.c net/util.c -o tool
harnesses:
  - run: ./tool @@
    seeds: seeds/
reports: [markers.sarif, saber.txt]
