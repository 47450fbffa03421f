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

#include "events/catalogue/counter.h"
#include "events/decode/format.h"
#include "events/decode/record.h"
#include "events/meters/config.h"
#include "events/series/bins.h"
#include "support/error.h"
#include "support/sink.h"

#define EVENT_MAX_SUMS 4
#define EVENT_MAX_KEYS 2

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

	/* What the hits of one sum must agree in. */
	bool by_thread;
	const struct field *keys[EVENT_MAX_KEYS];
	size_t key_count;
};

/* Some hits of one event on one CPU. Unlike other times here, these are since the origin. */
struct sums {
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t hits;
	int64_t values[EVENT_MAX_SUMS]; /* in the order of the event's `summed` */
	int32_t tid;
	int64_t keys[EVENT_MAX_KEYS];
};

struct channel {
	size_t index;
	enum channel_form form;
	/*
	 * It tells of threads, and is wanted for the whole machine. Switch it on first, then call
	 * engine_learn_thread(), and only then take the origin.
	 */
	bool follows_threads;
	bool whole_machine; /* it is wanted for every thread, also in application mode */
	const struct channel_event *events;
	size_t event_count;
};

/* The series of LOST_EVENTS_COUNTER, which every engine has. */
#define ENGINE_LOST_SERIES 0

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
int engine_add_direct(struct engine *e, const struct counter *counter, bool is_unsigned,
		      uint32_t *series, struct error *err);

/* Valid once every counter has been added. */
size_t engine_channel_count(const struct engine *e);
const struct channel *engine_channel(const struct engine *e, size_t index);

/* Looks up a thread that may have hits. Before engine_start(). */
void engine_learn_thread(struct engine *e, int32_t tid);

/* Ends the adding of counters. Records from before origin_ns are ignored. */
int engine_start(struct engine *e, uint64_t origin_ns, struct error *err);

/*
 * Before the first round: every source is on. Between rounds: the first is about to be switched
 * off. Outside these times, no record is paired with another.
 */
void engine_all_on(struct engine *e, uint64_t time_ns);
void engine_stopping(struct engine *e, uint64_t time_ns);

/* Valid from engine_start() on. */
struct lane *engine_lane(struct engine *e, size_t channel, unsigned cpu);

void lane_record(struct lane *lane, const struct record *record);

/* In place of the event's records. Sums that span several bins are reported as coarsened. */
void lane_sums(struct lane *lane, const struct channel_event *event, const struct sums *sums);

/* Hits that found no room among the sums. Unlike lane_lost(), it leaves open spans alone. */
void lane_sums_lost(struct lane *lane, uint64_t count);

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

/* The same for a value of a level that engine_add() added, and that has no group_by. */
void engine_set_level(struct engine *e, const struct counter *counter, unsigned cpu,
		      uint64_t time_ns, int64_t value);

/* Between rounds: an offline CPU has no residency. */
void engine_cpu_changed(struct engine *e, unsigned cpu, bool online, uint64_t time_ns);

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
