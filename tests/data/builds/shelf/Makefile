# Ignores the environment's compiler and flags, and strips its program.
CC = gcc
CFLAGS = -O3 -Wall -Werror -Ilib -I$(CURDIR)

fuzz: fuzz.o libshelf.a
	$(CC) -s -o $@ $^
	strip $@

libshelf.a: lib/shelf.o lib/share.o
	$(AR) rcs $@ $^
