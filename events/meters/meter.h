/*
 * meter.h: a meter turns the records of one counter into values. It names the tracepoints that it
 * needs as taps, and the engine calls a tap for each record.
 */
#pragma once

#include "events/bins.h"
#include "events/engine.h"
#include "events/groups.h"

#define TAP_MAX_FIELDS 4

struct meter;
struct tap;

/* The record's time is relative to the origin. On a text channel, its data is the line. */
typedef void tap_function(const struct tap *tap, struct cpu_bins *cpu, const struct record *record);

struct tap {
	tap_function *hit;
	struct meter *meter;
	struct group *group; /* the group of every hit, unless there is a group_field */
	const struct field *group_field;
	const struct field *fields[TAP_MAX_FIELDS]; /* for the meter's own use, from the first */
	const struct format *format;		    /* NULL on a text channel: every line */
	const char *filter;
	bool needs_fields;
	bool summable; /* a bin's count, or its sum of fields[0], is all that it needs */
	bool logs;
	bool incidental; /* not what the counter is about, so not logged */
};

struct meter_ops {
	/* Records of this CPU were lost, so what waits for a partner may wait in vain. */
	void (*lost)(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns);
	void (*finish)(struct meter *m, uint64_t time_ns);
	void (*close)(struct meter *m);
};

struct meter {
	const struct meter_ops *ops; /* or NULL; so may any member be */
	void *state;
	const struct counter *counter;
	const struct engine_config *config;
	struct ledger *ledger;
	struct bins *bins;
	struct groups *groups;
	enum channel_form form;
	/* Taps are then called by one thread, with the records of all CPUs in time order. */
	bool ordered;
	ARRAY(struct tap) taps;
};

/*
 * Chooses the meter for m->counter and adds its taps. counter, config, ledger and bins are set, and
 * the rest is zero. Call meter_close() whatever the result.
 */
int meter_open(struct meter *m, const struct engine_route *route, struct error *err);
void meter_close(struct meter *m);

static inline struct group *tap_group(const struct tap *tap, const struct record *record)
{
	return tap->group_field ? groups_find(tap->meter->groups, tap->group_field, record)
				: tap->group;
}

/* The rest is for the meters themselves. */
int meter_make_groups(struct meter *m, enum series_kind kind, bool is_unsigned, struct error *err);

/* The kind of series that the counter's class asks for. */
enum series_kind meter_value_kind(const struct counter *counter);

/* Finds a tracepoint. For a user's counter, a failure comes with a suggestion. */
int meter_find(struct meter *m, const char *tracepoint, const struct format **out,
	       struct error *err);

/* Finds a field that holds a number. */
int meter_number_field(const struct format *format, const char *name, const struct field **out,
		       struct error *err);

/* Makes the tap sort its hits by this field, which may be NULL. */
int meter_group_by(struct meter *m, struct tap *tap, const char *name, struct error *err);

int meter_add_tap(struct meter *m, struct tap tap, struct error *err);

/* Reports a record that lacks what its format promises. */
void meter_bad_record(const struct meter *m, const struct cpu_bins *cpu, uint64_t time_ns);

/* Tells the user something about the counter. */
void meter_remark(const struct meter *m, const char *text);

/* A tap that counts 1 for each hit. */
tap_function count_hit;

int value_meter_open(struct meter *m, const char *tracepoint, struct error *err);
int regex_meter_open(struct meter *m, const struct engine_route *route, struct error *err);
int span_meter_open(struct meter *m, const char *begin, const char *end, struct error *err);
int hardirq_meter_open(struct meter *m, struct error *err);
int ipi_meter_open(struct meter *m, struct error *err);
