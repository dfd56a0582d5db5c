AC_INIT([shelf], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects no-dependencies])
AC_PROG_CC
LT_INIT([disable-static])
CFLAGS=`echo "$CFLAGS" | sed 's/-g//'`
AC_CHECK_FUNC([strlcpy_that_no_libc_has], [AC_MSG_ERROR([a link that must fail succeeded])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
