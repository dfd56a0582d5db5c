"""Code that needs something special of the builds."""

from tests.audits.support import ENTRY, HEADERS, QUICK, Project, statuses
from tests.support import audit, write_files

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
