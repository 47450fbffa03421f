/* format.h: what `gavial export` asks of each output format. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "host/views/export/sieve.h"

struct export_job {
	FILE *out; /* the caller checks it for errors */
	struct stream *stream;
	const struct choice *choice;
};

struct export_format {
	const char *name;
	const char *suffixes[3]; /* of files that imply it */
	bool for_terminals;
	bool bins_itself; /* takes rows as recorded, and reads choice->bin_ns */
	bool wants_single_spans;

	/* Returns the context of the calls below, or NULL if memory ran out. Borrows the job. */
	void *(*open)(const struct export_job *job);
	void (*row)(void *context, const struct row *row);

	/* These two may be NULL. Switches are not limited to the chosen range. */
	void (*notice)(void *context, const struct notice *notice);
	void (*task_switch)(void *context, const struct task_switch *change);

	int (*finish)(void *context, struct error *err);
	void (*close)(void *context);
};

extern const struct export_format export_csv;
extern const struct export_format export_json;
extern const struct export_format export_perfetto;
extern const struct export_format export_html;

/* The bins to draw in: --bin, but no narrower than the capture's own. 0 if neither has any. */
uint64_t export_bin_ns(const struct export_job *job);

/* Where the chosen range ends: at --to, or with the capture. */
uint64_t export_end_ns(const struct export_job *job);

/* Appends a few words on a notice, such as "12 events lost on CPU 3". */
void export_describe_notice(struct buffer *out, const struct notice *notice);
