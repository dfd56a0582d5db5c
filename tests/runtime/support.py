"""Builds whose runtime is compiled with UBSan, so that every test of it also shows that its behaviour is defined."""

from unittest import mock

from fuzzcore.build import runtime
from tests.method.lab import Lab

STRICT = ("-Wall", "-Wextra", "-Werror")
UBSAN = ("-fsanitize=undefined", "-fsanitize-trap=undefined")


def checked_lab(*arguments):
    """Undefined behaviour in the runtime ends a run as a crash, and a warning fails the build."""
    with mock.patch.object(runtime, "FLAGS", (*runtime.FLAGS, *STRICT, *UBSAN)):
        return Lab(*arguments)
