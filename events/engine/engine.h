/*
 * engine.h: turns records into the values of counters. The daemon feeds it from the kernel's rings,
 * and the host from a raw capture.
 *
 * Counters are added first. The engine sorts their tracepoints into channels: a channel is one ring
 * on each CPU, in which no tracepoint needs two filters. Then, round after round, the caller feeds
 * each channel's lane for each CPU, and flushes. Lanes of different CPUs may be fed by different
 * threads, but not during a flush. Times given to the engine are absolute.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/counter.h"
#include "events/format.h"
#include "events/record.h"
#include "support/error.h"
#include "support/sink.h"

enum channel_form {
	CHANNEL_BINARY, /* ftrace pages or perf records */
	CHANNEL_STACKS, /* perf records with call chains */
	CHANNEL_TEXT,	/* the kernel's ftrace text */
	CHANNEL_MARKER, /* the same, of what programs write to trace_marker; has no events */
};

#define EVENT_MAX_SUMS 4

struct channel_event {
	const struct format *format;
	const char *filter; /* NULL for none */
	bool needs_fields;  /* false when hits are only counted */
	bool logged;
	const struct counter *counter; /* the first that asked for it, for messages */

	/* Unless it needs records, lane_sums() can serve its counters, with these fields. */
	bool needs_records;
	const struct field *summed[EVENT_MAX_SUMS];
	size_t summed_count;
};

/* Some hits of one event on one CPU. Unlike other times here, these are since the origin. */
struct sums {
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t hits;
	int64_t values[EVENT_MAX_SUMS]; /* in the order of the event's `summed` */
};

struct channel {
	size_t index;
	enum channel_form form;
	const struct channel_event *events;
	size_t event_count;
};

struct engine_config {
	struct formats *formats;
	unsigned cpu_count;
	uint64_t resolution_ns;
	struct sink sink;
	/* Also gets the notices, unless its ops are NULL. */
	struct sink witness;
	bool through_perf; /* binary channels will be collected by perf */
	/*
	 * Looks a kernel symbol up, for telling the IPIs of x86 apart; 0 if it is not known. May be
	 * NULL.
	 */
	uint64_t (*symbol_address)(void *context, const char *name);
	void *symbol_context;
};

/* How a counter is to be evaluated. All zero is the daemon's default. */
struct engine_route {
	bool prefer_text;  /* use the regex even if there is a tracepoint */
	bool render_text;  /* match a regex against text rendered from binary records */
	bool all_lines;	   /* the regex sees every line; its event's format is not needed */
	bool own_channel;  /* share a channel with no other counter */
	const char *entry; /* for `function`: the tracepoints of its probes */
	const char *exit;
};

/* The field in which a function's probes record the stack pointer, if they do. */
#define PROBE_STACK_FIELD "sp"

/* The series of LOST_EVENTS_COUNTER, which every engine has. */
#define ENGINE_LOST_SERIES 0

/* For engine_coarsen(): nothing is emitted, totals stay exact, and memory stays bounded. */
#define ENGINE_HOLD_NS (UINT64_C(1) << 62)

struct engine;
struct lane;

/* Borrows the formats and every counter until engine_close(). */
int engine_open(struct engine **out, const struct engine_config *config, struct error *err);
void engine_close(struct engine *e);

/*
 * Adds an ftrace_ counter. -ENOENT means that this kernel lacks what it needs. If channel is not
 * NULL, it gets the index of the channel of the counter's first tracepoint.
 */
int engine_add(struct engine *e, const struct counter *counter, const struct engine_route *route,
	       size_t *channel, struct error *err);

/* Adds a counter whose values the caller will bring to engine_submit(). */
int engine_add_direct(struct engine *e, const struct counter *counter, uint32_t *series,
		      struct error *err);

/* Valid once every counter has been added. */
size_t engine_channel_count(const struct engine *e);
const struct channel *engine_channel(const struct engine *e, size_t index);

/* Ends the adding of counters. Records from before origin_ns are ignored. */
int engine_start(struct engine *e, uint64_t origin_ns, struct error *err);

/* Valid from engine_start() on. */
struct lane *engine_lane(struct engine *e, size_t channel, unsigned cpu);

void lane_record(struct lane *lane, const struct record *record);

/* In place of the event's records. Sums that span several bins are reported as coarsened. */
void lane_sums(struct lane *lane, const struct channel_event *event, const struct sums *sums);

/* One ftrace sub-buffer. long_bytes is the size of the kernel's long, from header_page. */
void lane_page(struct lane *lane, const uint8_t *page, size_t size, unsigned long_bytes);

/* Ftrace text, cut anywhere. Lines of other CPUs are allowed if one thread feeds all lanes. */
void lane_text(struct lane *lane, const char *text, size_t length);

/* The text has been read empty, so its last entry is whole. */
void lane_text_paused(struct lane *lane);

/* One line of text from the event's name onward, with its time and thread already known. */
void lane_line(struct lane *lane, uint64_t time_ns, int32_t tid, const char *text, size_t length);

/* The kernel lost records here: the lane's open spans are given up. count may be 0 if unknown. */
void lane_lost(struct lane *lane, uint64_t count);

/* How many times lane_lost() has been called, by the decoders too. */
uint64_t lane_gaps(const struct lane *lane);

/* The kernel's own running count of this ring's lost records. It fills in the unknown counts. */
void lane_lost_total(struct lane *lane, uint64_t total);

/* The time of the newest record that the lane has been fed; 0 before the first. */
uint64_t lane_newest_ns(const struct lane *lane);

/* True once the lane has made so much output that the caller should flush before feeding more. */
bool lane_is_full(const struct lane *lane);

/* Any thread may call these two at any time. Before engine_start(), give times of 0. */
void engine_submit(struct engine *e, uint32_t series, unsigned cpu, uint64_t time_ns,
		   int64_t value);
void engine_notice(struct engine *e, const struct notice *notice);

/* A notice of something that has just happened. From engine_start() on. */
void engine_notice_now(struct engine *e, enum notice_kind kind, unsigned cpu, uint64_t count,
		       const char *text);

/*
 * Emits what ended before horizon_ns, then progress. Records from before it that come later are
 * still counted.
 */
void engine_flush(struct engine *e, uint64_t horizon_ns);

/* Between rounds: makes bins at least this wide; 0 restores the resolution. */
void engine_coarsen(struct engine *e, uint64_t width_ns);

/* Emits all that is left, then the end. */
void engine_finish(struct engine *e, uint64_t end_ns);
