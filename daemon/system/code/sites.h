/* sites.h: reads a function's code to find the instructions at which its calls begin and end. */
#pragma once

#include "daemon/system/code/image.h"
#include "daemon/system/symbols/symbols.h"
#include "events/decode/probe_fields.h"

enum sites_purpose {
	SITES_TO_COUNT,
	SITES_TO_TIME,
	SITES_FOR_RETURN_PROBES, /* the entries alone */
};

struct site {
	uint64_t offset; /* in the file */
	unsigned roles;	 /* of enum probe_role, or enum watch_role */
};

struct sites {
	ARRAY(struct site) all; /* in order of offset */
	unsigned roles;		/* that any of them has */
	bool in_goroutines;	/* a register holds the goroutine, whose stack may move */
	bool loops_to_entry;
	bool entry_moved;	   /* past an instruction that the kernel cannot probe */
	bool undecoded;		   /* not even the first instruction was understood */
	const char *untimed_cause; /* why some returns, or all, have no site; or NULL */
};

/* Fails if the calls cannot be counted exactly. Free out->all.items whatever the result. */
int sites_find(struct sites *out, const struct code_image *image, const struct code_places *places,
	       enum sites_purpose purpose, struct error *err);

/* The sites that watch places->left_out. Free out->all.items whatever the result. */
int sites_find_watched(struct sites *out, const struct code_image *image,
		       const struct code_places *places, struct error *err);
