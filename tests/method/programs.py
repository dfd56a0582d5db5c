"""Random programs whose every branch is decided by the next byte of the input, and random findings in them."""

from tests.method.lab import HEADERS, bug

FUNCTIONS = 6
PRELUDE = f"""{HEADERS}#include <setjmp.h>
static const uint8_t *cursor, *end;
static jmp_buf *top;
static int spare, *kept = &spare, live, pair[2];
volatile int sink;
static int next(void) {{ return cursor < end ? *cursor++ : 0; }}
static void sort_with(int (*order)(const void *, const void *)) {{ qsort(pair, 2, sizeof *pair, order); }}
/* Never called. It makes the callbacks' types look like those of the program's own indirect calls. */
void decoy(int (*order)(const void *, const void *), void (*handler)(void)) {{ order(0, 0), handler(); }}
#define RETURN do {{ top = outer; return; }} while (0)
"""
PLAIN = ["use"] * 3 + ["call"] * 5 + ["branch"] * 4 + ["switch", "return", "allocate", "free"]
FEATURES = {
    "loops": ["while", "while", "goto"],
    "recursion": ["recurse"] * 2,
    "pointers": ["pointer"] * 2,
    "longjmp": ["setjmp"] * 5 + ["longjmp"] * 4,
    "exceptions": ["try"] * 5 + ["throw"] * 3 + ["destructor"] * 2,
    "callbacks": ["qsort", "atexit", "exit"],
    "wrapped-callbacks": ["wrapped_qsort", "wrapped_qsort", "wrapped_atexit"],
}


class RandomProgram:
    """Its names start with `name`. The `number` picks a type of function that no other program in the build has."""

    def __init__(self, number, features, random):
        self.name, self.random = f"p{number}", random
        self.statements = PLAIN + [statement for feature in features for statement in FEATURES[feature]]
        kinds = [("int", "double")[number >> bit & 1] for bit in range(6)]
        self.parameters = ", ".join(f"{kind} a{n}" for n, kind in enumerate(kinds))
        self.arguments = ", ".join("0" for _ in kinds)
        # Each marked line: its kind, its function and the function that it calls.
        self.marks = {}
        self.lines, self.helpers = [], []
        for self.function in range(FUNCTIONS):
            self.lines += [f"void {self.name}_{self.function}({self.parameters}) {{"]
            self.lines += ["jmp_buf here, *volatile outer = top;", "again:;"]
            self._block(2, random.randint(2, 4))
            self.lines += ["RETURN;", "}"]

    @property
    def text(self):
        declared = [f"void {self.name}_{n}({self.parameters});" for n in range(FUNCTIONS)]
        return "\n".join([*declared, *self.helpers, *self.lines, ""])

    def call(self, callee):
        return f"{self.name}_{callee}({self.arguments});"

    def bugs(self, count):
        found = {}
        for n, line in enumerate(self._pick(lambda own, _, __: own == "use", count)):
            allocate, free, use = map(self._stack, (self._of_kind("allocate"), self._of_kind("free"), [line]))
            if allocate and free and n % 3 == 2:
                found[f"{self.name}.{n}"] = bug("use-after-free", use, allocate, free)
            else:
                found[f"{self.name}.{n}"] = bug("null-dereference", use)
        return found

    def _of_kind(self, kind):
        return self._pick(lambda own, _, __: own == kind)

    def _stack(self, stack):
        """A line, if there is one, under some of a chain of its callers."""
        while stack and len(stack) < 4 and self.random.random() < 0.7:
            stack = self._pick(lambda _, __, callee: callee == self.marks[stack[0]][1]) + stack  # noqa: B023
        return ">".join(name for name in stack if name is stack[-1] or self.random.random() < 0.8)

    def _pick(self, wanted, count=1):
        names = [name for name, mark in self.marks.items() if wanted(*mark)]
        return self.random.sample(names, min(len(names), count))

    def _mark(self, text, kind, callee=None):
        name = f"{self.name}_line{len(self.marks)}"
        self.marks[name] = kind, self.function, callee
        self.lines.append(f"{text} //@{name}")

    def _block(self, depth, size=None):
        for _ in range(size or self.random.randint(1, 2)):
            self._statement(self.random.choice(self.statements), depth)

    def _nest(self, depth, *parts):
        """Puts a block between each part and the next."""
        for part in parts[:-1]:
            self.lines.append(part)
            self._block(depth - 1)
        self.lines.append(parts[-1])

    def _statement(self, kind, depth):
        later = range(self.function + 1, FUNCTIONS)
        callee = self.random.choice(later) if later else None
        helper = f"{self.name}_helper{len(self.helpers)}"
        match kind:
            case "branch" if depth:
                self._nest(depth, "if (next() & 1) {", "} else {", "}")
            case "switch" if depth:
                self._nest(depth, "switch (next() & 3) { case 1: {", "} case 2: {", "} break; default: {", "} }")
            case "while" if depth:
                leave = self.random.choice(["break", "continue"])
                self._nest(depth, "while (next() & 1) {", f"if (next() & 1) {leave};", "}")
            case "setjmp" if depth:
                self._nest(depth, "if (setjmp(here)) { top = &here;", "} top = &here;")
            case "try" if depth:
                self._nest(depth, "try {", "} catch (int) {", "}")
            case "destructor" if depth and callee:
                self.helpers.append(f"struct {helper} {{ ~{helper}() noexcept(false) {{ {self.call(callee)} }} }};")
                self._nest(depth, f"{{ {helper} guard;", "}")
            case "return":
                self.lines.append("if (next() & 1) RETURN;")
            case "goto":
                self.lines.append("if (next() & 1) goto again;")
            case "longjmp":
                self.lines.append("if (top && next() & 1) longjmp(*top, 1);")
            case "throw":
                self.lines.append("if (next() & 1) throw 1;")
            case "exit":
                self.lines.append("if (next() % 4 == 1) exit(0);")
            case "allocate":
                self._mark("kept = (int *)malloc(4); live = 1;", kind)
            case "free":
                self._mark("if (live) live = 0, free(kept);", kind)
            case "call" if callee:
                self._mark(self.call(callee), "call", callee)
            case "recurse":
                callee = self.random.randint(0, self.function)
                self._mark(f"if (next() & 1) {self.call(callee)}", "call", callee)
            case "pointer" if callee:
                entries = f"{self.name}_{callee}, {self.name}_{self.random.choice(later)}"
                self.helpers.append(f"static void (*{helper}[])({self.parameters}) = {{{entries}}};")
                self._mark(f"{helper}[next() & 1]({self.arguments});", "call", callee)
            case "qsort" | "wrapped_qsort" if callee:
                self.helpers.append(
                    f"static int {helper}(const void *a, const void *b) {{ {self.call(callee)} return 0; }}"
                )
                self.lines.append(f"qsort(pair, 2, 4, {helper});" if kind == "qsort" else f"sort_with({helper});")
            case "atexit" | "wrapped_atexit" if callee:
                self.helpers.append(f"static void {helper}(void) {{ {self.call(callee)} }}")
                wrapped = f"{{ void (*handler)(void) = {helper}; atexit(handler); }}"
                self.lines.append(f"atexit({helper});" if kind == "atexit" else wrapped)
            case _:
                self._mark("sink = *kept;", "use")


def harness(programs):
    """The first byte of an input picks the program."""
    cases = "".join(f"  case {n}: {program.call(0)} break;\n" for n, program in enumerate(programs))
    return (
        PRELUDE
        + "".join(program.text for program in programs)
        + '#ifdef __cplusplus\nextern "C"\n#endif\n'
        + "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\n"
        + f"  cursor = data, end = data + size;\n  switch (next()) {{\n{cases}  }}\n"
        + "  if (size % 2) exit(0);\n  return 0;\n}\n"
    )
