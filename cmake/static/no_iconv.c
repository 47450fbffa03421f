/*
 * no_iconv.c: an iconv that has no converters, for static builds.
 *
 * glibc's converters are modules, which a static program can safely load only from the very glibc
 * that it was linked with. libxml2 is left with its own: UTF-8, UTF-16 and ISO-8859-1.
 */
#include <errno.h>
#include <iconv.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

iconv_t iconv_open(const char *to, const char *from)
{
	errno = EINVAL;
	return (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr) */
}
