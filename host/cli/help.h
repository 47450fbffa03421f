/* help.h: the layout of --help. */
#pragma once

#include <stddef.h>

#include "host/cli/cli.h"

/* Prints to standard output. `options` are all that the command takes, the shared ones included. */
void help_print(const char *command, const struct cli_spec *spec, const struct cli_option *options,
		size_t option_count);
