#include "daemon/sources/perf/ring.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/sources/perf/access.h"
#include "daemon/system/process/tasks.h"
#include "support/file.h"

static size_t mapping_bytes(size_t word_count)
{
	return (size_t)getpagesize() + word_count * 8;
}

/*
 * The owner is an idle event, which keeps its ring through hotplug. It is on the CPU if that is
 * online and allowed, because any event on a task adds about 100 ns to every switch on the machine.
 * Otherwise it is on our own process: one on a watched thread would hang up when that had gone.
 */
static int open_owner(unsigned cpu, size_t bytes, bool system_wide)
{
	struct perf_event_attr attr = perf_attr_dummy();
	attr.disabled = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)(bytes / 4);

	int fd = system_wide ? perf_open(&attr, -1, (int)cpu, -1) : -1;
	return fd >= 0 ? fd : perf_open(&attr, getpid(), (int)cpu, -1);
}

int perf_ring_open(struct perf_ring *ring, unsigned cpu, size_t bytes, bool system_wide)
{
	*ring = (struct perf_ring){ .fd = -1, .cpu = cpu, .word_count = bytes / 8 };
	int fd = open_owner(cpu, bytes, system_wide);
	if (fd < 0)
		return fd;
	ring->fd = fd;

	uint8_t *map = mmap(NULL, mapping_bytes(ring->word_count), PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);
	if (map == MAP_FAILED) {
		int rc = errno == EPERM || errno == ENOMEM ? -ENOBUFS : error_result(errno);
		perf_ring_close(ring);
		return rc;
	}
	ring->control = (void *)map;
	ring->words = (const void *)(map + getpagesize());
	ring->joined = malloc(PERF_RING_RECORD_WORDS * sizeof(*ring->joined));
	if (!ring->joined) {
		perf_ring_close(ring);
		return -ENOMEM;
	}
	return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, mapping_bytes(ring->word_count));
	file_close(&ring->fd);
	free(ring->joined);
	*ring = (struct perf_ring){ .fd = -1 };
}

void perf_ring_begin(struct perf_ring *ring)
{
	/* Pairs with the kernel's barrier between writing records and moving the head. */
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	/* A 32-bit kernel's head wraps at 4 GiB. */
	ring->left_words = (uint32_t)(head - ring->tail) / 8;

	/* An overflow during one pass leaves the ring's content split between it and the next. */
	ring->was_full |= ring->left_words > ring->word_count / 8 * 3;
}

const uint64_t *perf_ring_join(struct perf_ring *ring, size_t start, size_t count)
{
	size_t first = ring->word_count - start;
	memcpy(ring->joined, ring->words + start, first * 8);
	memcpy(ring->joined + first, ring->words, (count - first) * 8);
	return ring->joined;
}

void perf_ring_release(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* Giving a thread the name that it already has writes a COMM record on the CPU where it runs. */
static bool rename_self_on(unsigned cpu)
{
	cpu_set_t before;
	cpu_set_t only;
	char name[TASK_NAME_BYTES] = "";

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(before), &before) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return false;
	bool done = prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, name) == 0;
	(void)sched_setaffinity(0, sizeof(before), &before);
	return done;
}

bool perf_ring_provoke(struct perf_ring *ring)
{
	struct perf_event_attr attr = perf_attr_dummy();
	attr.comm = 1;

	int fd = perf_open(&attr, 0, (int)ring->cpu, -1);
	bool done = fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
		    rename_self_on(ring->cpu);
	file_close(&fd);
	return done;
}

bool perf_ring_collect_loss(struct perf_ring *ring, uint64_t *lost)
{
	bool done = perf_ring_provoke(ring);
	const struct perf_layout bare = { 0 };
	const uint64_t *words;
	size_t count;
	*lost = 0;
	perf_ring_begin(ring);
	while ((words = perf_ring_next(ring, &count))) {
		struct perf_record record;
		if (perf_record_decode(&record, &bare, words, count) &&
		    record.type == PERF_RECORD_LOST)
			*lost += record.lost;
	}
	perf_ring_release(ring);
	return done;
}
