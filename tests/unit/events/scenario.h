/* scenario.h: random entries, and what a made-up kernel does meanwhile. Uses nothing of Gavial. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_CPUS 4
#define MOST_ENTRIES 6
#define MOST_STEPS 400
#define LONGEST_NAME 300

/* The first three are for entries. Every event has the same fields. */
enum event {
	SOFTIRQ_ENTRY,
	SOFTIRQ_EXIT,
	SWITCH, /* the CPU's next step is by another thread */
	IRQ_ENTRY,
	IRQ_EXIT, /* always straight after its entry */
	FORK,	/* the id `key` gets a new owner, called `name`; bit 16 of u64 makes it a thread */
	RENAME, /* thread `key` is called `name` from now on */
	MOVE,	/* if u8 is 0, thread `key`, or the process that it leads, joins cgroup `name` */
	LOSS,	/* no event: the CPU's rings lose `key` records */
};

enum field_id {
	S8,
	U8,
	S16,
	U16,
	S32,
	U32,
	S64,
	U64,
	KEY, /* an int from 0 to 3 */
	NAME,
	NO_FIELD,
	AT_CPU,
	AT_TID,
	AT_PID,
	AT_COMM,
	AT_CGROUP,
};

/* At the start each thread is a process of its own, called "first", in the cgroup "/". */
struct identity {
	int32_t pid;
	char comm[16];
	char cgroup[4];
};

struct step {
	uint64_t time_ns; /* whole microseconds, as text has them, and never twice the same */
	unsigned cpu;
	int32_t tid;
	struct identity who;
	enum event event;
	uint64_t numbers[NAME]; /* extended to 64 bits by their sign */
	char name[LONGEST_NAME];
};

enum filter {
	EVERY_KEY,
	KEY_IS_0,
	KEY_IS_NOT_0,
};

struct entry {
	enum {
		TRACEPOINT,
		REGEX,
		SPAN
	} kind;
	enum {
		INCIDENT,
		DELTA,
		ABSOLUTE
	} class;
	enum event event;
	enum filter filter; /* a regex has none, but matches only some keys */
	enum field_id arg;
	bool histogram;
	enum field_id group_by[2]; /* the second only with the first */
	unsigned max_groups;
	bool per_cpu;
	bool proc;

	enum event end;
	enum filter end_filter;
	bool match_cpu, match_thread, match_key, match_name;
	enum field_id pair[2]; /* the beginning's and the end's; or both NO_FIELD */
	enum {
		NEST,
		FIRST,
		LAST
	} repeat;
	bool exclude_irqs;

	bool cpu_from_key;
	bool in_flight; /* of a span: the open ones; else up at `event` and down at `end` */
	bool residency; /* of the level that it would have; `class` is then INCIDENT */
};

struct scenario {
	uint64_t random;
	unsigned cpu_count;
	uint64_t resolution_ns;
	bool bin_levels;
	bool preempt_rt;
	bool unsteady; /* bins are widened now and then, so no time can be foretold */
	struct entry entries[MOST_ENTRIES];
	size_t entry_count;
	struct step steps[MOST_STEPS + 1];
	size_t step_count;
	uint64_t end_ns;
};

void scenario_make(struct scenario *s, uint64_t seed);

/* The next random number below `bound`. */
unsigned scenario_pick(struct scenario *s, size_t bound);

static inline bool field_is_signed(enum field_id field)
{
	return field % 2 == 0;
}

static inline bool filter_passes(enum filter filter, const struct step *step)
{
	return filter == EVERY_KEY || (filter == KEY_IS_0) == (step->numbers[KEY] == 0);
}
