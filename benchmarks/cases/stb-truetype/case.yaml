library: stb_truetype
package: libstb-dev
version: 0.0~git20220908.8b5f1f3+ds-1
peers:
  # Running out of stack takes longer than the default timeout, and would pass for a hang.
  afl_timeout_ms: 200
  libfuzzer_flags: [-len_control=0, -entropic_scale_per_exec_time=0, -keep_seed=1]
bugs:
  cff-operand:
    reference: https://github.com/nothings/stb/issues/864
    held_out: false
  cff-seek:
    reference: https://github.com/nothings/stb/issues/863
    held_out: false
  charstring:
    reference: https://github.com/nothings/stb/issues/1872
    held_out: false
  glyph-flags:
    reference: https://github.com/nothings/stb/issues/1905
    held_out: true
  composite-cycle:
    reference: https://github.com/nothings/stb/issues/1943
    held_out: false
