library: stb_vorbis
package: libstb-dev
version: 0.0~git20220908.8b5f1f3+ds-1
bugs:
  comment-write:
    reference: https://github.com/libxmp/libxmp/pull/706
    held_out: false
  null-comments:
    reference: https://github.com/libxmp/libxmp/pull/706
    held_out: false
  free-uninit:
    reference: https://github.com/libxmp/libxmp/pull/706
    held_out: false
