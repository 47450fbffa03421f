/* known_time.c: `known_time CALLS UNITS` calls known_work(). For arm64 guests. */
#include <stdlib.h>

#include "modules/known_work.h"

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long units = strtol(argv[2], NULL, 10);
	for (long calls = strtol(argv[1], NULL, 10); calls > 0; calls--)
		known_work(units);
	return 0;
}
