/* analysis.h: the course of every live analysis: plan, capture, print each interval, verdict. */
#pragma once

#include "host/analysis/plan.h"
#include "host/cli/cli.h"
#include "host/client/live.h"
#include "host/results/results.h"

/* What every analysis takes of the shared options and operands. */
#define ANALYSIS_SHARED (CLI_TARGET | CLI_CAPTURE | CLI_JSON | CLI_STRICT | CLI_INTERVAL)

/* Entries for a command's table of options; analysis_take() takes them. */
#define OPTION_SAVE                                                                 \
	{                                                                           \
		'o', "output", "FOLDER", "also save the capture, for gavial report" \
	}
#define OPTION_TIMESTAMP                                                          \
	{                                                                         \
		'T', "timestamp", NULL, "print the time of day before each table" \
	}
#define OPTION_ALL                                                                 \
	{                                                                          \
		'a', "all-cpus", NULL, "watch the whole machine, not just COMMAND" \
	}
#define OPTION_NANOSECONDS                                            \
	{                                                             \
		'N', "nanoseconds", NULL, "show times in nanoseconds" \
	}
#define OPTION_HISTOGRAMS                                                \
	{                                                                \
		'd', "distributed", NULL, "show histograms of the times" \
	}

struct analysis_ops {
	const char *doing;    /* "Tracing IPIs": said once the capture is on; may be NULL */
	bool follows_command; /* counts only COMMAND and its children, unless -a is given */
	bool streams;	      /* prints as values arrive, so its JSON is always a line at a time */

	int (*plan)(void *context, struct live *live, struct plan *plan, struct error *err);
	/* Optional: adds sinks, before any data. */
	int (*attach)(void *context, struct live *live, struct error *err);
	/* For analysis_run_saved(): adds sinks; and at the end, fails if the capture is of no use.
	 */
	int (*attach_saved)(void *context, struct stream *stream, struct error *err);
	int (*check_saved)(void *context, const struct stream *stream, struct error *err);
	/* Optional: sees each interval first, and says whether to print it. */
	bool (*collect)(void *context, const struct results *results);
	void (*print)(void *context, const struct results *results);
	json_t *(*json)(void *context, const struct results *results);
	/* Optional: forgets the interval that was just printed. */
	void (*reset)(void *context, const struct results *results);
};

/* Start all zero, and fill in with cli_parse() and analysis_take(). */
struct analysis {
	struct cli cli;
	const char *save_to;
	bool timestamp;
	bool all_cpus;
	bool histograms;
	bool is_bare; /* the text is for a program, and gets no heading */
	enum time_unit unit;
};

/* Takes one of the options above. */
void analysis_take(struct analysis *a, int key, const char *argument);

/* Whether COMMAND and its children alone are counted, for an analysis that follows it. */
bool analysis_follows_command(const struct analysis *a);

/* What every analysis prints with --json, around its own part, whose reference it takes. */
json_t *analysis_json(const struct cli *cli, const struct results *r, json_t *own);

/* Runs one capture, and returns the exit status. */
int analysis_run(const struct analysis *a, const struct analysis_ops *ops, void *context);

/* The same for the folder that is the first operand. It finds the narrowing's phase. */
int analysis_run_saved(const struct analysis *a, struct narrowing *narrowing,
		       const struct analysis_ops *ops, void *context);

/* Reads the whole-number argument of an option. */
int analysis_number(const char *option, const char *argument, uint64_t lowest, uint64_t highest,
		    uint64_t *value, struct error *err);
