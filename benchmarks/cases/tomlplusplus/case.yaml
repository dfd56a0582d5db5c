library: toml++
package: libtomlplusplus-dev
version: 3.3.0+ds-1
peers:
  ubsan: [unreachable]
bugs:
  table-header:
    reference: https://github.com/marzer/tomlplusplus/pull/301
    held_out: false
  string-whitespace:
    reference: https://github.com/marzer/tomlplusplus/issues/190
    held_out: false
