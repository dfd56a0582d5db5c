"""The user's build, run under our compiler wrapper, and the builds that derive from it."""
