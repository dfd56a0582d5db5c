source: .
build: $CXX $CXXFLAGS -std=c++17 harness.cc $LIB_FUZZING_ENGINE -o fuzz
harnesses:
  - run: ./fuzz
    seeds: seeds/
reports: bugs/*.txt
budget: 60s
