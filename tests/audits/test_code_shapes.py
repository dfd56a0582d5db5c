"""Code that needs something special of the builds."""

from tests.audits.support import BUILD, ENTRY, HEADERS, QUICK, Project, statuses
from tests.support import audit, patch_of, write_files

CXX = "$CXX $CXXFLAGS fuzz.cc $LIB_FUZZING_ENGINE -o fuzz"


def test_a_program_that_links_only_when_its_inline_functions_are_inlined_is_audited(tmp_path):
    source = f"""{HEADERS}
    inline int share(int parts) {{
        return 100 / parts; //! validated division-by-zero `100 / parts`
    }}
    volatile int sink;
    {ENTRY} {{
        if (size > 1 && data[0] == 'S') sink = share(data[1]);
        return 0;
    }}
    """
    done = audit(Project(tmp_path, {"fuzz.c": source}).config, *QUICK)
    assert statuses(done.findings) == ["validated"]


def test_a_call_through_a_null_function_pointer_behind_std_string_comparisons_is_validated(tmp_path):
    source = f"""{HEADERS}#include <string>
    static int same(int value) {{ return value; }}
    volatile int sink;
    extern "C" {ENTRY} {{
        std::string name(reinterpret_cast<const char *>(data), size);
        int (*handler)(int) = same;
        if (name == "chromaticities") handler = nullptr;
        sink = handler(3); //! validated null-dereference `handler(3)`
        return 0;
    }}
    """
    project = Project(tmp_path, {"fuzz.cc": source}, build=CXX)
    report = (project.root / "scan.sarif").read_text()
    message = "Called function pointer is null (null dereference)"
    write_files(project.root, {"scan.sarif": report.replace("Dereference of null pointer", message)})
    done = audit(project.config, *QUICK, "--without", "dictionary,closeness")
    assert statuses(done.findings) == ["validated"]


def test_a_bug_in_a_plug_in_is_validated_and_the_shared_twin_of_a_linked_archive_is_left_alone(tmp_path):
    plugin = f"""{HEADERS}
    int decode(const uint8_t *data) {{
        if (memcmp(data, "PLUG", 4)) return 0;
        return 100 / (data[4] - 77); //! validated division-by-zero
    }}
    """
    host = f"""{HEADERS}#include <dlfcn.h>
    volatile int sink;
    {ENTRY} {{
        int (*decode)(const uint8_t *) = dlsym(dlopen("./codec.so", RTLD_NOW), "decode");
        if (size > 4) sink = decode(data);
        return 0;
    }}
    """
    build = f"""set -e
    $CC $CFLAGS -shared -fPIC codec.c -o codec.so
    $CC $CFLAGS -shared -fPIC util.c -o libutil2.so
    $CC $CFLAGS -c util.c && ar r libutil2.a util.o
    {BUILD} libutil2.a"""
    project = Project(
        tmp_path, {"fuzz.c": host, "codec.c": plugin, "util.c": "int one(void) { return 1; }"}, build=build
    )
    assert statuses(project.audit().findings) == ["validated"]
    (tree,) = project.out.glob("work/builds/fuzzing/src/project")
    assert [b"__vf" in (tree / name).read_bytes() for name in ("codec.so", "libutil2.so")] == [True, False]


def test_a_crash_in_another_argument_of_a_macro_does_not_validate_and_does_not_hide_the_flagged_one(tmp_path):
    source = f"""{HEADERS}
    #define SUM(a, b) ((a) + (b))
    volatile int sink;
    {ENTRY} {{
        if (size < 6) return 0;
        int one = 1, *sure = &one, *maybe = data[1] == 'N' ? NULL : &one, odd = data[1] | 1, any = data[2] - 7, unset;
        char *wide = calloc(256, 1), *narrow = calloc(4, 1);
        int i = data[1] & 7, *rare = memcmp(data + 2, "rare", 4) ? &one : NULL, *often = data[1] & 1 ? NULL : &one;
        if (data[2] != 'U') unset = 0;
        switch (data[0]) {{
        case 0: sink = SUM(*sure, *maybe); break; //! reached null-dereference `*sure`
        case 1: sink = SUM(*sure, *maybe); break; //! validated null-dereference `*maybe`
        case 2: sink = SUM(9 / odd, 9 / any); break; //! reached division-by-zero `9 / odd`
        case 3: sink = SUM(9 / odd, 9 / any); break; //! validated division-by-zero `9 / any`
        case 4: sink = SUM(wide[i], narrow[i]); break; //! reached out-of-bounds `wide[i]`
        case 5: sink = SUM(wide[i], narrow[i]); break; //! validated out-of-bounds `narrow[i]`
        case 6: sink = SUM(*often, *rare); break; //! validated null-dereference `*rare`
        case 7: sink = SUM(odd, unset); break; //! reached uninitialized `odd`
        case 8: sink = SUM(odd, unset); break; //! validated uninitialized `unset`
        }}
        free(wide), free(narrow);
        return 0;
    }}
    """
    done = Project(tmp_path, {"fuzz.c": source}).audit("--executions", 200_000)
    assert statuses(done.findings) == ["reached", "validated"] * 3 + ["validated", "reached", "validated"]
    beside = [bool(finding["crashes"]) for finding in done.findings[:7]]
    assert beside == [True, False] * 3 + [False]


def test_a_crash_by_another_argument_of_a_library_call_or_the_other_side_of_a_copy_does_not_validate(tmp_path):
    source = f"""{HEADERS}
    struct pair {{ int x, y; }} many[8], few[4];
    volatile int sink;
    {ENTRY} {{
        if (size < 3) return 0;
        char *big = calloc(256, 1), *low = calloc(4, 1), *nil = data[1] == 'N' ? NULL : low;
        int n = data[2] & 7;
        struct pair *far = many, *near = few;
        switch (data[0]) {{
        case 0: memcpy(big, low, n); break; //! reached out-of-bounds `memcpy(big, low, n)` operand=destination
        case 1: memcpy(big, low, n); break; //! validated out-of-bounds `memcpy(big, low, n)` operand=source
        case 2: memcpy(low, big, n); break; //! reached out-of-bounds `memcpy(low, big, n)` operand=source
        case 3: memcpy(low, big, n); break; //! validated out-of-bounds `memcpy(low, big, n)` operand=destination
        case 4: sink = strcmp(big, nil); break; //! reached null-dereference `strcmp(big, nil)` operand=null-1st
        case 5: sink = strcmp(big, nil); break; //! validated null-dereference `strcmp(big, nil)` operand=null-2nd
        case 6: memmove(big, nil, 0); break; //! reached null-dereference `big`
        case 7: memmove(big, nil, 0); break; //! validated null-dereference `nil`
        case 8: far[n] = near[n]; break; //! reached out-of-bounds `far[n]`
        case 9: far[n] = near[n]; break; //! validated out-of-bounds `near[n]`
        case 10: memcpy(low, nil + 0, 4 * (nil != NULL)); break; //! reached null-dereference `low`
        case 11: memcpy(low, big + 252, n); break; //! validated out-of-bounds `low`
        }}
        free(big), free(low);
        return 0;
    }}
    """
    done = Project(tmp_path, {"fuzz.c": source}).audit("--executions", 200_000)
    assert statuses(done.findings) == ["reached", "validated"] * 6
    assert [bool(finding["crashes"]) for finding in done.findings] == [True, False] * 6


def test_a_null_load_is_validated_whatever_takes_its_value_and_its_sibling_is_not(tmp_path):
    source = f"""{HEADERS}
    struct cell {{ long pad; int value; char tag; double weight; }} one, *sure = &one;
    volatile long sink;
    {ENTRY} {{
        if (size < 2) return 0;
        struct cell *p = data[1] ? &one : NULL, *row[] = {{p}}, **rows = row;
        switch (data[0]) {{
        case 0: sink = p->value; break; //! validated null-dereference `p->value`
        case 1: sink = sure->value + p->value; break; //! validated null-dereference `p->value`
        case 2: sink = size == p->pad; break; //! validated null-dereference `p->pad`
        case 3: if (p->tag == 3) sink = 1; break; //! validated null-dereference `p->tag`
        case 4: sink = 2.0 * p->weight; break; //! validated null-dereference `p->weight`
        case 5: sink = 2.0 * p->value; break; //! validated null-dereference `p->value`
        case 6: sink = data[p->tag & 1]; break; //! validated null-dereference `p->tag`
        case 7: sink = rows[0]->value; break; //! reached null-dereference `rows[0]`
        }}
        return 0;
    }}
    """
    assert statuses(Project(tmp_path, {"fuzz.c": source}).audit().findings) == ["validated"] * 7 + ["reached"]


def test_a_method_or_reference_of_a_null_object_and_a_second_delete_are_validated_where_they_are_written(tmp_path):
    source = f"""{HEADERS}
    volatile int sink;
    struct Node {{
        int value = 1;
        int get() const {{ return value; }}
        ~Node() {{ sink = value; }}
    }};
    static int take(const Node &node) {{ return node.value; }}
    extern "C" {ENTRY} {{
        if (size < 2) return 0;
        Node *owned = new Node, *p = data[1] ? owned : nullptr;
        if (data[0] == 0) sink = p->get(); //! validated null-dereference `p->get()`
        if (data[0] == 1) sink = take(*p); //! validated null-dereference `take(*p)`
        if (data[0] == 2) sink = take(*owned) + take(*p); //! reached null-dereference `take(*owned)`
        if (data[0] == 3) delete p; //@first `delete p`
        delete owned; //! validated double-free `delete owned` free=first
        return 0;
    }}
    """
    done = Project(tmp_path, {"fuzz.cc": source}, build=CXX).audit()
    assert statuses(done.findings) == ["validated", "validated", "reached", "validated"]


def test_an_unwritten_argument_or_masked_value_is_validated_and_its_sibling_or_a_bit_field_is_not(tmp_path):
    source = f"""{HEADERS}
    volatile int sink;
    static int first(int one, int other) {{ return one; }}
    {ENTRY} {{
        if (size < 2) return 0;
        int set = 1, unset;
        struct {{ unsigned low : 3, high : 5; }} bits;
        bits.low = 1;
        struct {{ int a, b; }} pair;
        char text[4];
        text[3] = 0;
        if (data[1]) unset = pair.b = text[0] = 0;
        switch (data[0]) {{
        case 0: sink = first(set, unset); break; //! reached uninitialized `set`
        case 1: sink = first(set, unset); break; //! validated uninitialized `unset`
        case 2: sink = data[unset & 1]; break; //! validated uninitialized `unset`
        case 3: sink = bits.low; break; //! reached uninitialized
        case 4: bits.low = set; break; //! reached uninitialized
        case 5: sink = strlen(text); break; //! validated uninitialized `text`
        case 6: sink = first(pair.b, 0); break; //! validated uninitialized ^`pair`
        }}
        return 0;
    }}
    """
    done = Project(tmp_path, {"fuzz.c": source}).audit("--executions", 200_000)
    assert statuses(done.findings) == ["reached", "validated", "validated"] + ["reached"] * 2 + ["validated"] * 2


def test_a_bad_pointer_is_validated_in_each_family_of_intercepted_functions(tmp_path):
    source = f"""{HEADERS}#include <stdio.h>
    volatile long sink;
    {ENTRY} {{
        if (size < 2) return 0;
        char out[64], *p = calloc(8, 1);
        strcpy(p, "12");
        if (data[1] == 'F') free(p);
        switch (data[0]) {{
        case 0: snprintf(out, sizeof out, "%s", p); break; //! validated use-after-free
        case 1: printf("%s.", p); break; //! validated use-after-free
        case 2: sscanf("ab", "%s", p); break; //! validated use-after-free
        case 3: sink = strtol(p, NULL, 10); break; //! validated use-after-free
        case 4: sink = memcmp(p, data, 2); break; //! validated use-after-free
        case 5: sink = strstr(p, "2") != NULL; break; //! validated use-after-free
        case 6: sink = strncmp(p, "12", size); break; //! validated use-after-free
        case 7: sink = fwrite(p, 1, 2, stdout); break; //! validated use-after-free
        }}
        if (data[1] != 'F') free(p);
        return 0;
    }}
    """
    assert statuses(Project(tmp_path, {"fuzz.c": source}).audit("--executions", 200_000).findings) == ["validated"] * 8


def test_patches_to_a_header_of_macros_and_to_the_end_of_a_loop_are_validated_and_a_harmless_one_is_not(tmp_path):
    header = """#ifndef SIZES_H
#define SIZES_H
#define SLOTS 8

#define SHIFT 1
#endif
"""
    source = f"""{HEADERS}#include "../include/sizes.h"
    volatile int sink;
    {ENTRY} {{
        char slots[SLOTS] = {{0}}, *links = calloc(16, 1);
        if (size > 1 && data[0] == 'S') sink = slots[data[1] & 15] << SHIFT;
        for (size_t at = 0, next = 0; at < size && data[0] == 'L'; at++) {{
            sink = links[next];
            next = data[at] % 19;
        }}
        free(links);
        return 0;
    }}
    """
    files = {"include/sizes.h": header, "src/fuzz.c": source}
    changes = [
        ("include/sizes.h", "SLOTS 8", "SLOTS 16"),
        ("include/sizes.h", "SHIFT 1", "SHIFT 2"),
        ("src/fuzz.c", "% 19;\n", "% 19;\nif (next > 15) break;\n"),
    ]
    patch = "".join(patch_of(name, files[name], files[name].replace(old, new)) for name, old, new in changes)
    project = Project(
        tmp_path, files | {"fix.diff": patch}, build=f"cd src && {BUILD} && mv fuzz ..", reports=["fix.diff"]
    )
    assert statuses(project.audit().findings) == ["validated", "reached", "validated"]


def test_a_runaway_recursion_validates_the_patch_that_limits_its_depth_and_no_other(tmp_path):
    source = f"""{HEADERS}
    static int leaf(int depth) {{
        return depth & 1;
    }}
    static int count(int depth) {{
        return leaf(depth); // count
    }}
    static int list(const uint8_t *at, const uint8_t *end, int depth) {{
        volatile char frame[2000];
        frame[0] = count(depth);
        if (at == end || *at != '(') return 0;
        return list(at + 1, end, depth + 1) + frame[0];
    }}
    {ENTRY} {{
        list(data, data + size, 0);
        return 0;
    }}
    """
    checks = [("depth > 100", "frame[0] = count"), ("!at", "if (at == end"), ("depth > 100", "return leaf")]
    patches = [patch_of("fuzz.c", source, source.replace(at, f"if ({test}) return 0;\n{at}")) for test, at in checks]
    files = {"fuzz.c": source, "fix.diff": "".join(patches), "seed": "(" * 10_000}
    project = Project(tmp_path, files, reports=["fix.diff"], harnesses=[{"run": "./fuzz", "seeds": "seed"}])
    assert statuses(project.audit().findings) == ["validated", "reached", "reached"]


def test_a_crash_that_goes_round_a_patch_or_comes_before_it_does_not_validate_it(tmp_path):
    source = f"""{HEADERS}
    volatile int sink;
    static void branches(const uint8_t *data, const char *table) {{
        int index;
        if (data[1] & 1) {{
            index = data[2] & 7;
            sink = 1;
        }} else {{
            index = data[2] % 19;
            sink = 2;
        }}
        sink = table[index];
    }}
    static void rounds(const uint8_t *data, const char *table) {{
        int index = data[1] % 19;
        for (int round = 0; round < 3; round++) {{
            sink = table[index];
            index = data[2] & 7;
        }}
    }}
    {ENTRY} {{
        char *table = calloc(16, 1);
        if (size > 2) (data[0] & 1 ? branches : rounds)(data, table);
        free(table);
        return 0;
    }}
    """
    ends = ["sink = 1;\n", "sink = 2;\n", "data[2] & 7;\n        }"]
    checked = [source.replace(end, end.replace("\n", "\nif (index > 15) return;\n")) for end in ends]
    patch = "".join(patch_of("fuzz.c", source, text) for text in checked)
    done = Project(tmp_path, {"fuzz.c": source, "fix.diff": patch}, reports=["fix.diff"]).audit()
    assert statuses(done.findings) == ["reached", "validated", "reached"]
    assert "rounds" in [crash["function"] for crash in done.verdicts["other_crashes"]]
