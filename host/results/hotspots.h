/* hotspots.h: a sink that counts where the hits of each counter with stacks happened. */
#pragma once

#include "host/analyses/results.h"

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
	uint64_t max_rows; /* of a table; 0 for all */
	const char *symfs; /* or NULL */
};

#define HOTSPOT_DEFAULT_ROWS 30

struct hotspots;

/* Adds itself to the stream. The caller calls stream_keep_symbols(). The view is copied. */
int hotspots_open(struct hotspots **out, struct stream *stream, const struct hotspot_view *view,
		  struct error *err);
void hotspots_close(struct hotspots *h);

bool hotspots_apply(const struct stream *stream);

/* After either of these, call hotspots_reset() before the stream goes on. */
void hotspots_print(struct hotspots *h, const struct results *r);
json_t *hotspots_json(struct hotspots *h);
void hotspots_reset(struct hotspots *h);
