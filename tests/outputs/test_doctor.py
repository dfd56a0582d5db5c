"""`doctor` really runs what an audit needs, and says how to fix what fails."""

from pipeline import doctor


def test_a_machine_that_is_set_up_passes_every_check(capsys):
    status = doctor.doctor()
    output = capsys.readouterr().out
    assert status == 0, output
    assert all(f"ok      {name}:" in output for name in ("LLVM", "Confinement", *doctor.CANARIES))


def test_a_missing_toolchain_fails_with_how_to_install_it(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("VOUCHFUZZ_LLVM", str(tmp_path))
    assert doctor.doctor() == 3
    assert "apt install clang-19" in capsys.readouterr().out


def test_a_sanitizer_that_reports_nothing_fails(capsys, monkeypatch):
    monkeypatch.setattr(doctor, "CANARIES", {"Silent": ("undefined", "return 0;", "runtime error")})
    assert doctor.doctor() == 3
    assert "FAILED  Silent: it did not report a planted bug" in capsys.readouterr().out
