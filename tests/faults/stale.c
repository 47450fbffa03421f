/* stale.c: uses stack memory after its time, to show that a sanitized build would catch that. */
#include <stdio.h>
#include <string.h>

/* An optimising gcc notices some of it. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

__attribute__((noinline)) static void keep(const char *volatile *kept, const char *text)
{
	*kept = text;
}

__attribute__((noinline)) static void keep_local(const char *volatile *kept)
{
	char local[] = "return";
	keep(kept, local); /* NOLINT(clang-analyzer-core.StackAddressEscape) */
}

int main(int argc, char **argv)
{
	const char *volatile kept;
	if (argc > 1 && strcmp(argv[1], "scope") == 0)
		keep(&kept, (char[]){ "scope" });
	else
		keep_local(&kept);
	return putchar(*kept) == EOF;
}
