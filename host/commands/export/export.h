/* export.h: what `gavial export` and `gavial view` share: their options, and one export's run. */
#pragma once

#include "host/common/cli.h"
#include "host/views/export/format.h"

struct export_request {
	const struct export_format *format; /* NULL until chosen */
	const char *output;
	struct choice choice;
	struct stream *stream;
};

enum export_option {
	OPTION_FORMAT = CLI_LONG_ONLY,
	OPTION_FROM,
	OPTION_TO,
	OPTION_BIN,
};

/* clang-format off */
#define EXPORT_CHOICE_OPTIONS \
	{ 'C', "counters", "LIST", "only these counters; * and ? match, and NAME[GROUP] picks a group" }, \
	{ OPTION_FROM, "from", "TIME", "start this long into the capture, such as 1.5s (default 0)" }, \
	{ OPTION_TO, "to", "TIME", "stop this long into the capture (default: its end)" }, \
	{ OPTION_BIN, "bin", "TIME", "sum into bins this wide, such as 100ms (default: as recorded)" }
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
