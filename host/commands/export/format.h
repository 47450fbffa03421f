/* format.h: what `gavial export` asks of each output format. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "host/commands/export/export_rows.h"
#include "host/results/stacks.h"
#include "host/stream/phases.h"

struct export_job {
	FILE *out; /* the caller checks it for errors */
	struct stream *stream;
	const struct choice *choice;
	/* For a format that takes stretches, from the first. */
	const struct sched *model;
	struct symbols *symbols;
};

struct export_format {
	const char *name;
	const char *suffixes[3]; /* of files that imply it */
	bool for_terminals;
	bool bins_itself; /* takes rows as recorded, and reads choice->bin_ns */
	bool wants_single_spans;
	bool wants_formula_inputs; /* gets their rows, even if they were not chosen */
	bool wants_sleeps;	   /* among its stacks */
	bool takes_formulas; /* gets a row for each bin of a derived_ counter that has a value */

	/* Returns the context of the calls below, or NULL if memory ran out. Borrows the job. */
	void *(*open)(const struct export_job *job);
	void (*row)(void *context, const struct row *row);

	/* These may be NULL. */
	void (*values)(void *context, const struct row *row);
	void (*notice)(void *context, const struct notice *notice);

	/* All three, or none. */
	void (*stretch)(void *context, const struct sched_stretch *stretch);
	void (*stack)(void *context, const struct timed_stack *stack);
	phase_watcher *phase;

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

/* On CLOCK_BOOTTIME, Perfetto's default, so that a trace lines up with others from that boot. */
uint64_t export_boot_ns(const struct export_job *job, uint64_t time_ns);

/* Appends a few words on a notice, such as "12 events lost on CPU 3". */
void export_describe_notice(struct buffer *out, const struct notice *notice);
