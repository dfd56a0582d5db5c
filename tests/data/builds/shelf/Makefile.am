AM_CPPFLAGS = -I$(abs_top_srcdir)/lib

lib_LTLIBRARIES = libshelf.la
libshelf_la_SOURCES = lib/shelf.c lib/share.c
libshelf_la_LDFLAGS = -no-undefined

bin_PROGRAMS = fuzz
fuzz_SOURCES = fuzz.c
fuzz_LDADD = libshelf.la
