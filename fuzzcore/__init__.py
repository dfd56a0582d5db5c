"""How to hit a target: builds, the runtime inside the program, and the campaign that drives it."""
