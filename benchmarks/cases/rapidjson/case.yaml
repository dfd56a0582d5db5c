library: RapidJSON
package: rapidjson-dev
version: 1.1.0+dfsg2-7.1
peers:
  ubsan: [builtin]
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
