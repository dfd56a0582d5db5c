project('shelf', 'c', default_options: ['werror=true', 'buildtype=release', 'b_lto=true'])

share = static_library('share', 'lib/share.c')
shelf = shared_library('shelf', 'lib/shelf.c', link_whole: share)
executable('fuzz', 'fuzz.c', include_directories: 'lib', link_with: shelf, link_args: '-fsanitize=fuzzer')
