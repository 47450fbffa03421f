/* hotspots.h: counts where PC samples, sleeps, and the hits of counters with stacks happened. */
#pragma once

#include "host/results/results.h"
#include "host/results/sched.h"
#include "host/symbols/symbol_cache.h"

enum hotspot_key {
	HOTSPOT_COMMAND,
	HOTSPOT_OBJECT,
	HOTSPOT_SYMBOL,
	HOTSPOT_KEYS,
};

struct hotspot_view {
	enum hotspot_key keys[HOTSPOT_KEYS]; /* the columns; all three when key_count is 0 */
	size_t key_count;
	bool user_only;	   /* a hit counts for the code that entered the kernel */
	bool folded;	   /* whole stacks, in the form that flame graph tools read */
	bool off_cpu;	   /* sleeps, and nothing else */
	bool with_idle;	   /* also idle CPUs' samples, and idle kernel threads' sleeps */
	bool by_callees;   /* rows of samples are in order of their share with callees */
	uint64_t max_rows; /* of a table; 0 for all */
	const char *symfs; /* or NULL */
	const struct file_source *target_files; /* or NULL */
};

#define HOTSPOT_DEFAULT_ROWS 30
#define HOTSPOT_DEFAULT_STACKS 10

struct hotspots;

/*
 * Adds itself to the stream, and to the model for samples or sleeps. With no model it counts only
 * hits, and the caller calls stream_keep_symbols(). The view is copied.
 */
int hotspots_open(struct hotspots **out, struct stream *stream, struct sched *model,
		  const struct hotspot_view *view, struct error *err);
void hotspots_close(struct hotspots *h);

/* Whether a counter logs stacks. */
bool hotspots_apply(const struct stream *stream);

/* After either of these, call hotspots_reset() before the stream goes on, but not before the
 * JSON is printed. */
void hotspots_print(struct hotspots *h, const struct results *r);
json_t *hotspots_json(struct hotspots *h);
void hotspots_reset(struct hotspots *h);

/* Prints why names or callers are missing. */
void hotspots_explain(const struct hotspots *h, FILE *out);
