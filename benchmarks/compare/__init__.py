"""Time to a validated crash: vouchfuzz against AFL++ and libFuzzer, on the bugs in `benchmarks/cases`."""
