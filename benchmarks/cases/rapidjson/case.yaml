library: RapidJSON
package: rapidjson-dev
version: 1.1.0+dfsg2-7.1
peers:
  ubsan: [builtin]
  # No input is slow here, and long numbers and strings matter.
  libfuzzer_flags: [-len_control=0, -entropic_scale_per_exec_time=0]
bugs:
  cached-power:
    reference: https://github.com/Tencent/rapidjson/issues/1251
    held_out: true
  zero-significand:
    reference: https://github.com/Tencent/rapidjson/issues/1249
    held_out: true
  negative-double:
    reference: https://github.com/Tencent/rapidjson/issues/1259
    held_out: false
