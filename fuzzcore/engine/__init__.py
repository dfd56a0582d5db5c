"""The fuzzer: Python decides what to run, and the runtime inside the program runs it."""
