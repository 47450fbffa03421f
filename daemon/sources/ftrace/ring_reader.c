/*
 * Reads trace rings without asking an empty one.
 *
 * The kernel's rb_get_reader_page() sees that a reader has caught up, and then that the writer has
 * left the page. If the reader stalls in between, as a virtual CPU may, what was written to that
 * page meanwhile is *skipped*: dropped, and in no count of losses. So a ring is read only for
 * records that its `stats` promise. A read of text runs on until it has caught up, and can still
 * skip. The ring then goes on counting those records as unread, which gives their number.
 */
#include <unistd.h>

#include "daemon/sources/ftrace/rings.h"
#include "support/clock.h"
#include "support/file.h"

#define STATS_BYTES 512
#define SMALLEST_RECORD_BYTES 12

/* A record counts as unread a moment before it can be read, so a running ring gets time. */
#define SUSPICION_NS NS_PER_S
#define SUSPICION_SIGHTINGS 5

static bool read_stats(const struct ftrace_ring *ring, char text[STATS_BYTES])
{
	ssize_t got = TEMP_FAILURE_RETRY(pread(ring->stats_fd, text, STATS_BYTES - 1, 0));
	text[got > 0 ? got : 0] = 0;
	return got > 0;
}

/* Those not known to be skipped. 1 if the ring does not say, so that it is read all the same. */
static uint64_t count_unread(const struct ftrace_rings *r, struct ftrace_ring *ring)
{
	char stats[STATS_BYTES];
	bool is_known = read_stats(ring, stats);
	uint64_t unread = instance_stat(stats, "entries");
	/* The figure is a difference of counts that are not of one moment. */
	if (!is_known || unread > ring->skipped + r->env->ring_bytes) {
		ring->suspected = 0;
		return ring->stats_fd >= 0;
	}

	unread = unread > ring->skipped ? unread - ring->skipped : 0;
	if (!ring->suspected || r->stopped)
		ring->sightings = 0;
	if (!ring->sightings || unread < ring->suspected)
		ring->suspected = unread;
	return unread;
}

/* For a ring that was empty just after count_unread(). */
static void count_skips(const struct ftrace_rings *r, struct ftrace_ring *ring)
{
	if (!ring->suspected)
		return;
	if (!ring->sightings++)
		ring->suspected_ns = clock_now_ns();
	if (!r->stopped && (ring->sightings < SUSPICION_SIGHTINGS ||
			    clock_now_ns() - ring->suspected_ns < SUSPICION_NS))
		return;

	ring->skipped += ring->suspected;
	ring->suspected = 0;
	engine_notice_now(
		r->env->engine, NOTICE_REMARK, NO_CPU, 0,
		"records were lost because the kernel skipped part of a trace page, as it "
		"may when a virtual CPU stalls; a counter without a regex avoids that");
}

static size_t read_ring(struct ftrace_rings *r, unsigned cpu, uint8_t bytes[FTRACE_READ_BYTES])
{
	struct ftrace_ring *ring = &r->cpus[cpu];
	ssize_t got = TEMP_FAILURE_RETRY(read(ring->fd, bytes, r->read_bytes));
	if (got > 0) {
		ring->sure_bytes -= ring->sure_bytes < (size_t)got ? ring->sure_bytes : (size_t)got;
		return (size_t)got;
	}

	ring->sure_bytes = 0;
	/* ENODEV is a CPU that has never been online, and so has no ring yet. */
	if (got < 0 && errno != EAGAIN && errno != ENODEV && (errno != ENOMEM || r->stopped)) {
		struct error why;
		error_format(&why, errno, "cannot read the trace of CPU %u", cpu);
		engine_notice_now(r->env->engine, NOTICE_SOURCE_FAILED, cpu, 0, why.text);
		file_close(&ring->fd);
	}
	return 0;
}

size_t ftrace_rings_read(struct ftrace_rings *r, unsigned cpu, uint8_t bytes[FTRACE_READ_BYTES])
{
	struct ftrace_ring *reader = &r->cpus[cpu];
	size_t got = reader->sure_bytes ? read_ring(r, cpu, bytes) : 0;
	if (got || reader->fd < 0)
		return got;

	struct ftrace_ring *end = reader + (r->is_merged ? r->env->machine->cpu_count : 1);
	for (struct ftrace_ring *ring = reader; ring < end; ring++)
		reader->sure_bytes += count_unread(r, ring) * SMALLEST_RECORD_BYTES;
	/* A stopped ring has no writer to race with, so nothing need rest on its figures. */
	if (!reader->sure_bytes && !r->stopped)
		return 0;

	got = read_ring(r, cpu, bytes);
	for (struct ftrace_ring *ring = reader; !got && reader->fd >= 0 && ring < end; ring++)
		count_skips(r, ring);
	return got;
}

uint64_t ftrace_rings_lost(struct ftrace_rings *r, unsigned cpu)
{
	char stats[STATS_BYTES];
	if (!read_stats(&r->cpus[cpu], stats) && r->env->machine->cpus[cpu].present)
		engine_notice_now(r->env->engine, NOTICE_SOURCE_FAILED, cpu, 0,
				  "cannot read how many records a trace buffer has lost");
	return instance_stat(stats, "overrun") + instance_stat(stats, "commit overrun") +
	       instance_stat(stats, "dropped events") + r->cpus[cpu].skipped;
}
