/* analysis.h: the course of every live analysis: plan, capture, print each interval, verdict. */
#pragma once

#include "host/analyses/plan.h"
#include "host/analyses/results.h"
#include "host/common/cli.h"
#include "host/common/live.h"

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
	enum time_unit unit;
};

/* Takes one of the options above. */
void analysis_take(struct analysis *a, int key, const char *argument);

/* Whether COMMAND and its children alone are counted, for an analysis that follows it. */
bool analysis_follows_command(const struct analysis *a);

/* Runs one capture, and returns the exit status. */
int analysis_run(const struct analysis *a, const struct analysis_ops *ops, void *context);

/* Reads the whole-number argument of an option. */
int analysis_number(const char *option, const char *argument, uint64_t lowest, uint64_t highest,
		    uint64_t *value, struct error *err);
