library: stb_image
package: libstb-dev
version: 0.0~git20220908.8b5f1f3+ds-1
bugs:
  two-back:
    reference: https://github.com/nothings/stb/issues/1538
    held_out: false
  empty-frames:
    reference: https://github.com/nothings/stb/issues/1544
    held_out: true
