"""The sanitizers' names for errors, and the bug class of each."""

import re

from analyzers.model import BugClass

_KINDS = {
    BugClass.OUT_OF_BOUNDS: """heap-buffer-overflow stack-buffer-overflow stack-buffer-underflow global-buffer-overflow
        dynamic-stack-buffer-overflow container-overflow intra-object-overflow negative-size-param
        out-of-bounds-index local-out-of-bounds insufficient-object-size""",
    BugClass.USE_AFTER_FREE: "heap-use-after-free stack-use-after-return stack-use-after-scope",
    BugClass.DOUBLE_FREE: "double-free",
    BugClass.INVALID_FREE: "bad-free alloc-dealloc-mismatch new-delete-type-mismatch free-size-mismatch",
    BugClass.NULL_DEREFERENCE: """null-pointer-use null-pointer-use-with-nullability invalid-null-argument
        invalid-null-return nullability-arg nullability-return""",
    BugClass.DIVISION_BY_ZERO: "FPE int-divide-by-zero integer-divide-by-zero float-divide-by-zero",
    BugClass.INTEGER_OVERFLOW: "signed-integer-overflow unsigned-integer-overflow",
    BugClass.UNDEFINED_BEHAVIOR: "initialization-order-fiasco invalid-pointer-pair",
    BugClass.UNINITIALIZED: "use-of-uninitialized-value",
    BugClass.LEAK: "direct-leak indirect-leak",
    BugClass.STACK_EXHAUSTION: "stack-overflow",
    BugClass.NONE: """allocation-size-too-big calloc-overflow reallocarray-overflow pvalloc-overflow out-of-memory
        rss-limit-exceeded odr-violation timeout""",
}
CLASS_OF_KIND = {kind: bug_class for bug_class, kinds in _KINDS.items() for kind in kinds.split()}

# Headers that describe the error in words. Any other starts with the error's name.
_HEADERS = (
    ("attempting double-free", "double-free"),
    ("attempting free on address", "bad-free"),
    ("attempting to call malloc_usable_size", "bad-malloc_usable_size"),
    ("requested allocation size", "allocation-size-too-big"),
    ("calloc parameters overflow", "calloc-overflow"),
    ("reallocarray parameters overflow", "reallocarray-overflow"),
    ("pvalloc parameters overflow", "pvalloc-overflow"),
    ("allocator is out of memory", "out-of-memory"),
    ("out of memory", "out-of-memory"),
    ("failed to allocate", "out-of-memory"),
    ("specified RSS limit exceeded", "rss-limit-exceeded"),
    ("hard rss limit exhausted", "rss-limit-exceeded"),
    ("invalid alignment", "invalid-allocation-alignment"),
    ("deadly signal", "deadly-signal"),
    ("fuzz target exited", "exit"),
    ("fuzz target overwrites", "overwrites-const-input"),
)

# UBSan names its check only under `report_error_type=1`. The first match counts.
_CHECKS = (
    (r"index -?\d+ out of bounds|access out of bounds", "out-of-bounds-index"),
    (r"with insufficient space for an object", "insufficient-object-size"),
    (r"^unsigned integer overflow", "unsigned-integer-overflow"),
    (r"^signed integer overflow|^(negation|division) of .* cannot be represented", "signed-integer-overflow"),
    (r"^division by zero", "integer-divide-by-zero"),
    (r"^shift exponent", "invalid-shift-exponent"),
    (r"^left shift of", "invalid-shift-base"),
    (r"^null pointer passed as argument", "invalid-null-argument"),
    (r"^null pointer returned from", "invalid-null-return"),
    (r"^applying zero offset to null pointer", "nullptr-with-offset"),
    (r"^applying non-zero offset \S+ to null pointer", "nullptr-with-nonzero-offset"),
    (r"^applying non-zero offset .* produced null pointer", "nullptr-after-nonzero-offset"),
    (r"null pointer of type", "null-pointer-use"),
    (r"misaligned address", "misaligned-pointer-use"),
    (r"^assumption of \d+ byte alignment", "alignment-assumption"),
    (r"^pointer index expression|^(addition|subtraction) of unsigned offset", "pointer-overflow"),
    (r"is outside the range of representable values", "float-cast-overflow"),
    (r"not a valid value for type '(bool|_Bool|BOOL)'", "invalid-bool-load"),
    (r"not a valid value for type", "invalid-enum-load"),
    (r"^variable length array bound", "non-positive-vla-index"),
    (r"^execution reached an unreachable", "unreachable-call"),
    (r"^execution reached the end of a value-returning", "missing-return"),
    (r"through pointer to incorrect function type", "function-type-mismatch"),
    (r"which does not point to an object of type", "dynamic-type-mismatch"),
    (r"^passing zero to", "invalid-builtin-use"),
    (r"^implicit conversion from", "implicit-conversion"),
)
UNNAMED_CHECK = "undefined-behavior"


def header_kind(description: str) -> str:
    worded = (kind for words, kind in _HEADERS if description.startswith(words))
    return next(worded, description.partition(" ")[0].rstrip(":"))


def check_name(message: str) -> str:
    return next((name for pattern, name in _CHECKS if re.search(pattern, message)), UNNAMED_CHECK)
