/*
 * meter.h: a meter turns the records of one counter into values. It subscribes to the tracepoints
 * that it needs, and the engine calls a subscription's function for each record.
 */
#pragma once

#include "events/decode/record.h"
#include "events/meters/config.h"
#include "events/series/bins.h"
#include "events/series/groups.h"
#include "support/arena.h"
#include "support/map.h"

#define SUBSCRIPTION_MAX_FIELDS 4

struct meter;
struct subscription;

/* The record's time is relative to the origin. On a text channel, its data is the line. */
typedef void subscription_function(const struct subscription *subscription, struct cpu_bins *cpu,
				   const struct record *record);

struct subscription {
	subscription_function *hit;
	struct meter *meter;
	struct group *group; /* the group of every hit, unless there are keys */
	const struct keys *keys;
	const struct field *cpu_field; /* gives the CPU in place of the record's own; or NULL */
	/* For the meter's own use, filled from the first. */
	const struct field *fields[SUBSCRIPTION_MAX_FIELDS];
	const struct format *format; /* NULL on a text channel: every line */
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
	struct series_store *store;
	struct bins *bins;
	struct groups *groups;
	bool is_unsigned;      /* its values are */
	struct flight *flight; /* these two are NULL unless the counter asks; see levels.h */
	struct residency *residency;
	struct threads *threads; /* the engine's */
	bool follows_threads;	 /* it reads them, so the engine must keep them true */
	bool whole_machine;	 /* it needs every thread's records, and minds the scope itself */
	enum channel_form form;
	/* If set, one thread calls the subscriptions, with all CPUs' records in time order. */
	bool ordered;
	uint64_t all_on_ns;   /* since then every event has been on */
	uint64_t stopping_ns; /* since then some may be off; 0 until that time */
	ARRAY(struct subscription) subscriptions;
	struct arena texts;		 /* filters that were rewritten, and keys */
	_Atomic(uint64_t) *named_values; /* in logged records; see log.c */
	const char *left_out;		 /* as in struct engine_route */
	struct map watched; /* by thread: the enum watch_role that waits for the other */
};

/*
 * Chooses the meter for m->counter and adds its subscriptions. counter, config, store, bins and
 * threads are set, and the rest is zero. Call meter_close() whatever the result.
 */
int meter_open(struct meter *m, const struct engine_route *route, struct error *err);

/* In place of meter_open(), for a residency whose level comes from engine_submit(). */
int meter_open_direct(struct meter *m, bool is_unsigned, struct error *err);

/* For an ordered meter: passes on a record of this CPU, or of the one that `cpu_field` names. */
void meter_hit_in_order(const struct subscription *subscription, struct cpu_bins *cpu,
			struct record *record);

static inline bool meter_minds_losses(const struct meter *m)
{
	return m->residency || (m->ops && m->ops->lost);
}

/* Events are switched one by one, so at a capture's edges a record's partner may go unrecorded. */
static inline bool meter_is_at_edge(const struct meter *m, const struct record *record)
{
	return record->time_ns < m->all_on_ns ||
	       (m->stopping_ns && record->time_ns >= m->stopping_ns);
}

/* Records of this CPU were lost. */
void meter_lost(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns);

void meter_finish(struct meter *m, uint64_t time_ns);
void meter_close(struct meter *m);

static inline struct group *subscription_group(const struct subscription *subscription,
					       const struct record *record)
{
	return subscription->keys
		       ? groups_find(subscription->meter->groups, subscription->keys, record, NULL)
		       : subscription->group;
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

/* Makes the subscription sort its hits by this `group_by` list, which may be NULL. */
int meter_group_by(struct meter *m, struct subscription *subscription, const char *list,
		   struct error *err);

int meter_subscribe(struct meter *m, struct subscription subscription, struct error *err);

/* Reports a record that lacks what its format promises. */
void meter_bad_record(const struct meter *m, const struct cpu_bins *cpu, uint64_t time_ns);

/* Tells the user something about the counter. */
void meter_remark(const struct meter *m, const char *text);

/* A subscription that counts 1 for each hit. */
subscription_function count_hit;

/* A subscription that adds the value of fields[0]. */
subscription_function field_hit;

/* A subscription that sets the level of m->residency to that value, or to 1. */
subscription_function residency_hit;

int value_meter_open(struct meter *m, const char *tracepoint, struct error *err);
/* Adds the subscriptions of the `log` attribute to those that the meter has. */
int meter_add_log(struct meter *m, struct error *err);

int variants_meter_open(struct meter *m, const struct engine_route *route, struct error *err);
int regex_meter_open(struct meter *m, const struct engine_route *route, struct error *err);
int span_meter_open(struct meter *m, const char *begin, const char *end, struct error *err);
int calls_meter_open(struct meter *m, const struct engine_route *route, struct error *err);

/* The meter that keeps m->threads true. m->counter is only for messages. */
int follow_threads_open(struct meter *m, struct error *err);

/* Adds route->watch to a function's meter, of any kind. */
int left_out_watch(struct meter *m, const struct engine_route *route, struct error *err);
void left_out_finish(struct meter *m, uint64_t time_ns);

#define DECLARE_METER(NAME, name) int name##_meter_open(struct meter *m, struct error *err);
NAMED_METERS(DECLARE_METER)

/* Whether it names the record of a write to trace_marker, which only the text of markers gives. */
bool meter_reads_markers(const struct counter *c);
