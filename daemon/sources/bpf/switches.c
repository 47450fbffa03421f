/* Feeds context switches from the rings of switches.bpf.c. */
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/sources/bpf/clock_line.h"
#include "daemon/sources/bpf/doorbell.h"
#include "daemon/sources/bpf/loader.h"
#include "daemon/sources/bpf/switch_ring.h"
#include "daemon/sources/switch_feed.h"
#include "support/clock.h"

#define BLOCK_ENTRIES 256

#define TOLERATED_ERROR_NS (50 * NS_PER_US)

_Static_assert(SWITCH_RING_MAX_COUNTERS == SWITCH_MAX_COUNTERS, "the program reads them all");

LOADER_OBJECT(switches);

enum {
	MAP_RINGS,
	MAP_BLOCKS,
	MAP_COUNTERS,
	MAP_DOORBELL
};

struct switch_reader {
	_Alignas(64) struct switch_ring *ring;
	uint8_t *block;
	uint64_t tail;
	uint64_t copied; /* the entries from the tail up to here are in the block */
	uint64_t head;	 /* as the pass found it */
	uint64_t lost;	 /* of the ring's count, what has been passed on */
	struct clock_line clock;
};

struct bpf_switches {
	struct switch_feed feed;
	const struct source_env *env;
	struct switch_ring_shape shape;
	size_t entry_bytes;
	struct loaded_object loaded;
	struct switch_reader *readers;
	uint8_t *blocks; /* one for each reader */
	struct doorbell doorbell;
	uint64_t skipped;
	atomic_bool slew_remarked;
};

static struct bpf_switches *of(struct switch_feed *f)
{
	return (struct bpf_switches *)f;
}

static int turn(struct switch_feed *f, bool on, struct error *err)
{
	struct bpf_switches *b = of(f);
	struct clock_pair now = clock_pair_read();

	(void)err;
	for (unsigned cpu = 0; cpu < b->env->machine->cpu_count; cpu++) {
		if (on)
			b->readers[cpu].clock.last = now;
		__atomic_store_n(&b->readers[cpu].ring->on, on, __ATOMIC_SEQ_CST);
	}
	return 0;
}

static int set_counter(struct switch_feed *f, unsigned cpu, size_t index, int fd, struct error *err)
{
	return loader_store_fd(&of(f)->loaded.maps[MAP_COUNTERS],
			       cpu * of(f)->shape.counter_count + (uint32_t)index, fd, err);
}

static int wake_fd(struct switch_feed *f, unsigned cpu)
{
	(void)cpu;
	return of(f)->loaded.maps[MAP_DOORBELL].fd;
}

static uint64_t tend(struct switch_feed *f)
{
	struct bpf_switches *b = of(f);
	uint64_t skipped = loader_skipped(&b->loaded.programs[0]);
	uint64_t news = skipped > b->skipped ? skipped - b->skipped : 0;

	doorbell_answer(&b->doorbell);
	b->skipped += news;
	return news;
}

static void begin(struct switch_feed *f, unsigned cpu)
{
	struct bpf_switches *b = of(f);
	struct switch_reader *r = &b->readers[cpu];

	r->head = __atomic_load_n(&r->ring->head, __ATOMIC_ACQUIRE);
	if (clock_line_extend(&r->clock, clock_pair_read()) > TOLERATED_ERROR_NS &&
	    r->head != r->tail && !atomic_exchange(&b->slew_remarked, true))
		engine_notice_now(b->env->engine, NOTICE_REMARK, NO_CPU, 0,
				  "the system clock changed its rate so much that some context "
				  "switches may be more than 50 us early or late; none is missing, "
				  "and --collector ftrace has no such error");
}

static void take_task(struct switch_task *task, const uint64_t *name, int32_t tid, int priority)
{
	memcpy(task->name, name, sizeof(task->name));
	task->tid = tid;
	task->priority = priority;
}

/* The program gets the room back at once. After a failure, the next pass tries again. */
static bool copy_block(const struct bpf_switches *b, unsigned cpu)
{
	struct switch_reader *r = &b->readers[cpu];
	uint32_t place = cpu * b->shape.capacity + ((uint32_t)r->tail & (b->shape.capacity - 1));
	uint64_t end = (r->tail | (b->shape.block_entries - 1)) + 1;

	if (r->tail == r->head ||
	    !loader_copy(&b->loaded.maps[MAP_BLOCKS], place / b->shape.block_entries, r->block))
		return false;
	r->copied = end < r->head ? end : r->head;
	__atomic_store_n(&r->ring->tail, r->copied, __ATOMIC_RELEASE);
	return true;
}

static bool next(struct switch_feed *f, unsigned cpu, struct cpu_switch *out, uint64_t *lost)
{
	const struct bpf_switches *b = of(f);
	struct switch_reader *r = &b->readers[cpu];
	if (r->tail == r->copied && !copy_block(b, cpu))
		return false;

	const struct switch_entry *e =
		(const void *)(r->block +
			       (r->tail++ & (b->shape.block_entries - 1)) * b->entry_bytes);
	uint32_t missing = e->lost - (uint32_t)r->lost;
	r->lost += missing;
	*lost += missing;
	out->time_ns = clock_line_raw_ns(&r->clock, e->monotonic_ns);
	take_task(&out->previous, e->previous_name, e->previous_tid, e->previous_priority);
	take_task(&out->next, e->next_name, e->next_tid, e->next_priority);
	out->previous_pid = e->previous_pid;
	out->previous_state = e->previous_state;
	for (size_t i = 0; i < b->shape.counter_count; i++)
		out->counts[i] = e->counts[i];
	return true;
}

static uint64_t final_loss(struct switch_feed *f, unsigned cpu)
{
	const struct switch_reader *r = &of(f)->readers[cpu];
	return __atomic_load_n(&r->ring->lost, __ATOMIC_RELAXED) - r->lost + r->head - r->tail;
}

static void close_feed(struct switch_feed *f)
{
	struct bpf_switches *b = of(f);

	doorbell_close(&b->doorbell);
	loader_close(&b->loaded);
	free(b->readers);
	free(b->blocks);
	free(b);
}

static int load(struct bpf_switches *b, struct error *err)
{
	unsigned cpu_count = b->env->machine->cpu_count;
	uint32_t blocks = cpu_count * (b->shape.capacity / b->shape.block_entries);
	uint32_t block_bytes = b->shape.block_entries * (uint32_t)b->entry_bytes;
	uint32_t counters = cpu_count * b->shape.counter_count;
	const struct loader_request request = {
		.object = switches_bpf,
		.object_bytes = switches_bpf_bytes,
		.programs = { "gavial_switches" },
		.constants = &b->shape,
		.constants_bytes = sizeof(b->shape),
		.maps = { [MAP_RINGS] = { "rings", cpu_count, 0 },
			  [MAP_BLOCKS] = { "blocks", blocks, block_bytes },
			  [MAP_COUNTERS] = { "counters", counters ? counters : 1, 0 },
			  [MAP_DOORBELL] = { "doorbell", doorbell_bytes(), 0 } },
	};

	b->readers = aligned_alloc(_Alignof(struct switch_reader), cpu_count * sizeof(*b->readers));
	b->blocks = calloc(cpu_count, block_bytes);
	int rc = b->readers && b->blocks ? loader_load(&b->loaded, &request, err)
					 : error_no_memory(err);
	if (rc == 0)
		rc = doorbell_open(&b->doorbell, b->loaded.maps[MAP_DOORBELL].fd, err);
	if (rc < 0)
		return rc;

	struct switch_ring *rings = b->loaded.maps[MAP_RINGS].memory;
	for (size_t cpu = 0; cpu < cpu_count; cpu++)
		b->readers[cpu] = (struct switch_reader){ .ring = &rings[cpu],
							  .block = b->blocks + cpu * block_bytes };
	return loader_attach(&b->loaded.programs[0], err);
}

static struct switch_ring_shape choose_shape(const struct switch_feed_config *config)
{
	struct switch_ring_shape shape = { .capacity = 4,
					   .counter_count = (uint32_t)config->counter_count };

#ifdef __x86_64__
	shape.keeps_order = true;
#endif
	/* Counters come on top, lest the ring hold fewer switches than perf's would. */
	while ((size_t)shape.capacity * 2 * sizeof(struct switch_entry) <= config->ring_bytes)
		shape.capacity *= 2;
	shape.block_entries = shape.capacity < BLOCK_ENTRIES ? shape.capacity : BLOCK_ENTRIES;
	return shape;
}

int bpf_switches_open(struct switch_feed **out, const struct switch_feed_config *config,
		      struct error *err)
{
	static const struct switch_feed_ops ops = { .turn = turn,
						    .set_counter = set_counter,
						    .wake_fd = wake_fd,
						    .tend = tend,
						    .begin = begin,
						    .next = next,
						    .final_loss = final_loss,
						    .close = close_feed };
	struct bpf_switches *b = calloc(1, sizeof(*b));
	if (!b)
		return error_no_memory(err);

	b->feed = (struct switch_feed){ .ops = &ops, .name = "bpf" };
	b->env = config->env;
	b->shape = choose_shape(config);
	b->entry_bytes = switch_entry_bytes(b->shape.counter_count);

	int rc = load(b, err);
	if (rc < 0)
		close_feed(&b->feed);
	else
		*out = &b->feed;
	return rc;
}
