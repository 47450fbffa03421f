/* export.h: what `gavial export` and `gavial view` share: their options, and one export's run. */
#pragma once

#include "host/cli/cli.h"
#include "host/commands/export/format.h"

struct export_request {
	const struct export_format *format; /* NULL until chosen */
	const char *output;
	const char *symfs; /* or NULL */
	struct choice choice;
	struct time_range *phase_ranges;
	struct stream *stream;
};

enum export_option {
	OPTION_FORMAT = CLI_LONG_ONLY,
	OPTION_BIN,
	OPTION_SYMFS,
};

/* clang-format off */
#define EXPORT_CHOICE_OPTIONS \
	{ 'C', "counters", "LIST", "only these counters; * and ? match, and NAME[GROUP] picks a group" }, \
	{ OPTION_BIN, "bin", "TIME", "sum into bins this wide, such as 100ms (default: as recorded)" }, \
	{ OPTION_SYMFS, "symfs", "FOLDER", "find the symbols of stacks in this copy of the target's files" }
/* clang-format on */

/* For cli_spec.take, with a struct export_request as the context. */
int export_take_option(void *context, int key, const char *argument, struct error *err);

/* Fills in the request and opens its capture. Returns as cli_parse() does. */
int export_prepare(struct export_request *request, struct cli *cli, const struct cli_spec *spec,
		   int argc, char **argv);

/* Writes the export and warns if the capture is incomplete. Returns the exit status. */
int export_run(const struct export_request *request, const struct cli *cli);

/* Call it whatever export_prepare() returned. */
void export_request_free(struct export_request *request);
