"""What a failure needs besides its input, and the sanitizer options that provide it."""

from pathlib import Path

from msgspec import Struct

from fuzzcore.build.sanitizers import Sanitizer, SanitizerBuild, flag_number

LOG_NAME = "report"
# A project's own `__asan_default_options` must not hide a report or change what one means, so all of these are set.
OPTIONS = {
    "symbolize": 0,
    "color": "never",
    "handle_abort": 2,
    "handle_segv": 2,
    "handle_sigbus": 2,
    "handle_sigfpe": 2,
    "handle_sigill": 2,
    "handle_sigtrap": 2,
    "abort_on_error": 0,
    "print_summary": 1,
    "strip_path_prefix": "''",
}
ADDRESS_OPTIONS = {"detect_odr_violation": 0, "print_legend": 0, "halt_on_error": 1, "quarantine_size_mb": 64}
UNDEFINED_OPTIONS = {"print_stacktrace": 1, "report_error_type": 1, "halt_on_error": 0}


class Conditions(Struct, frozen=True, omit_defaults=True):
    sanitizer: Sanitizer = Sanitizer.ADDRESS
    leaks: bool = False
    # The finding whose flagged value MSan checks.
    flagged: str | None = None
    # The finding whose allocation fails, and which time that it is made.
    failing: str | None = None
    nth: int = 0
    # Larger allocations return null. With 0 there is no cap, and one past the limit on memory is itself an error.
    allocation_cap: int = 0
    # The run is stopped after this many seconds, to see where it is.
    patience: float = 0.0

    def describe(self) -> tuple[str, ...]:
        sentences = (
            (self.sanitizer == Sanitizer.MEMORY, "built with MemorySanitizer"),
            (self.flagged, "MemorySanitizer checks the flagged value itself, since it lets a plain copy pass"),
            (self.leaks, "detect_leaks=1"),
            (self.failing, f"the allocation that the report says fails returns null, on call {self.nth}"),
            (self.allocation_cap, f"allocator_may_return_null=1:max_allocation_size_mb={self.allocation_cap >> 20}"),
            (self.patience, f"still running after {self.patience:g} s"),
        )
        return tuple(sentence for holds, sentence in sentences if holds)

    def environment(self, build: SanitizerBuild, harness: int, logs: Path, memory: int) -> dict[str, str]:
        quote = "'" if '"' in str(logs) else '"'
        common = OPTIONS | {
            "log_path": f"{quote}{logs / LOG_NAME}{quote}",
            "allocator_may_return_null": int(self.allocation_cap > 0),
            "max_allocation_size_mb": (self.allocation_cap or memory) >> 20,
        }
        address = ADDRESS_OPTIONS | {"detect_leaks": int(self.leaks)}
        env = {
            "ASAN_OPTIONS": _joined(common | address),
            "MSAN_OPTIONS": _joined(common),
            "UBSAN_OPTIONS": _joined(common | UNDEFINED_OPTIONS),
        }
        if self.flagged:
            env["VF_CHECK"] = str(flag_number(self.flagged))
        if self.failing in build.failing and build.failing[self.failing][harness]:
            env["VF_FAIL"] = f"{self.nth}\n{build.failing[self.failing][harness]}"
        return env


def _joined(options: dict[str, object]) -> str:
    return ":".join(f"{name}={value}" for name, value in options.items())
