library: stb_image
package: libstb-dev
version: 0.0~git20220908.8b5f1f3+ds-1
peers:
  ubsan: [array-bounds, signed-integer-overflow]
bugs:
  pnm16:
    reference: https://github.com/nothings/stb/issues/1307
    held_out: false
  huffman:
    reference: https://github.com/nothings/stb/commit/96fe76c21308653d22672e986dd39506f6871421
    held_out: true
  pnm-integer:
    reference: https://github.com/nothings/stb/commit/84b94010a7b08003cc3fb93635582849398e7ae2
    held_out: false
  pic-null:
    reference: https://github.com/nothings/stb/issues/1452
    held_out: true
