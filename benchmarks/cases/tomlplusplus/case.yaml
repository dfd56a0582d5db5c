library: toml++
package: libtomlplusplus-dev
version: 3.3.0+ds-1
peers:
  ubsan: [unreachable]
  # No input is slow here, and long numbers and strings matter.
  libfuzzer_flags: [-len_control=0, -entropic_scale_per_exec_time=0]
bugs:
  table-header:
    reference: https://github.com/marzer/tomlplusplus/pull/301
    held_out: false
  string-whitespace:
    reference: https://github.com/marzer/tomlplusplus/issues/190
    held_out: false
