# C++, with dumps of this version and of an older one whose lines have moved.
build: $CXX $CXXFLAGS harness.cc $LIB_FUZZING_ENGINE -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: [markers.sarif, "dumps/*.txt"]
