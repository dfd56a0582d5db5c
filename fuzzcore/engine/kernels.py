"""numba, set up so that its compiled code is cached with ours, and the random numbers that its kernels draw."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from fuzzcore.engine.executor import Array
from fuzzcore.engine.kernel_cache import kernel_cache

CACHE = kernel_cache()
os.environ["NUMBA_CACHE_DIR"] = str(CACHE)

import numba  # noqa: E402 (it reads the variable above when imported)
from numba.core import cgutils  # noqa: E402
from numba.cpython.unsafe.numbers import leading_zeros  # noqa: E402

F = TypeVar("F", bound=Callable[..., object])
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It must not allocate, and so it need not count references."""
    return cast(F, numba.njit(cache=True, **OPTIONS)(function))


def helper(function: F) -> F:
    """Compile a function for kernels to call."""
    return cast(F, numba.extending.register_jitable(forceinline=True, **OPTIONS)(function))


# numba's `int` leaves an unsigned integer unsigned, and arithmetic between the two kinds gives a float.
signed = cast(Callable[[Any], int], np.int64)


def random_state(seed: int) -> Array:
    return np.array([seed % 2**64], np.uint64)


@helper
def below(state: Array, bound: int) -> int:
    """A random number from 0 up to `bound`, which is at most 2**32: the top half of Knuth's 64-bit generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return signed(((state[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _memmove(_: object, to: object, source: object, size: object) -> object:
    def generate(context: Any, builder: Any, _: object, arguments: list[Any]) -> None:
        pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2]]
        cgutils.raw_memmove(builder, *pointers, arguments[2], 1)

    return numba.void(numba.int64, numba.int64, numba.int64), generate


@helper
def copy(to: Array, at: int, source: Array, start: int, size: int) -> None:
    """Between arrays of bytes, which may overlap."""
    _memmove(signed(to.ctypes.data) + at, signed(source.ctypes.data) + start, max(size, 0))


@helper
def bit_length(value: int) -> int:
    return int(64 - leading_zeros(signed(value)))


@helper
def write_integer(to: Array, at: int, value: int, width: int, big_endian: int) -> None:
    for i in range(width):
        to[at + (width - 1 - i if big_endian else i)] = (value >> (8 * i)) & 0xFF


@helper
def read_integer(source: Array, at: int, width: int, big_endian: int) -> int:
    value = 0
    for i in range(width):
        value |= signed(source[at + (width - 1 - i if big_endian else i)]) << (8 * i)
    return value


@helper
def write_decimal(to: Array, at: int, value: int) -> int:
    """Returns the number of characters, at most 20."""
    size = int(value < 0)
    to[at] = ord("-")
    rest = np.uint64(abs(value))
    digits, probe = 1, rest
    while probe > np.uint64(9):
        digits, probe = digits + 1, probe // np.uint64(10)
    for i in range(digits):
        to[at + size + digits - 1 - i] = np.uint64(ord("0")) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return size + digits


@helper
def write_utf8(to: Array, at: int, character: int) -> int:
    size = 1 + int(character >= 0x80) + int(character >= 0x800) + int(character >= 0x10000)
    for i in range(size - 1, 0, -1):
        to[at + i] = 0x80 | character & 0x3F
        character >>= 6
    to[at] = character | (0xFF00 >> size & 0xFF if size > 1 else 0)
    return size


@helper
def is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")
