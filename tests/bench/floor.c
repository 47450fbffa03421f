/*
 * floor.c: the least that reading a tracepoint can cost. It drains one kind of ring, set up as
 * gatord sets up its own, and does nothing else but count the records and, unless they are text,
 * add up one 32-bit word of each so that the run can be checked.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "events/decode/page.h"
#include "support/file.h"
#include "support/text.h"

#define TRACEFS "/sys/kernel/tracing"
#define RING_BYTES ((size_t)8 << 20)
#define READ_BYTES 65536
#define MAX_CPUS 1024

static const char usage[] =
	"usage: bench_floor pages|perf|text GROUP/EVENT[,...] OFFSET COMMAND...\n"
	"An OFFSET of 0 sums nothing. perf takes one event.\n";

struct floor {
	bool text;
	unsigned offset;
	unsigned cpu_count;
	char instance[128];
	struct pollfd fds[MAX_CPUS + 1];
	struct perf_event_mmap_page *rings[MAX_CPUS];
	uint64_t count;
	uint64_t sum;
};

static bool set(const struct floor *f, const char *file, const char *text)
{
	char path[256];
	text_format(path, sizeof(path), "%s/%s", f->instance, file);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && file_write_all(fd, text, strlen(text)) == 0;
	file_close(&fd);
	return written;
}

static bool open_ftrace(struct floor *f, char *events)
{
	char path[256];
	text_format(f->instance, sizeof(f->instance), TRACEFS "/instances/floor-%d", getpid());
	if (mkdir(f->instance, 0750) < 0)
		return false;
	if (!f->text)
		set(f, "buffer_subbuf_size_kb", "63");

	bool ready = set(f, "trace_clock", "mono_raw") && set(f, "buffer_size_kb", "8192") &&
		     set(f, "buffer_percent", "25") && set(f, "options/irq-info", "0");
	for (unsigned cpu = 0; ready && cpu < f->cpu_count; cpu++) {
		text_format(path, sizeof(path), "%s/per_cpu/cpu%u/trace_pipe%s", f->instance, cpu,
			    f->text ? "" : "_raw");
		f->fds[cpu].fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		ready = f->fds[cpu].fd >= 0;
	}
	for (char *event; ready && (event = strsep(&events, ","));) {
		text_format(path, sizeof(path), "events/%s/enable", event);
		ready = set(f, path, "1");
	}
	return ready;
}

static void add(struct floor *f, const uint8_t *record)
{
	uint32_t word = 0;
	if (f->offset)
		memcpy(&word, record + f->offset, sizeof(word));
	f->sum += word;
	f->count++;
}

static void drain_ftrace(struct floor *f, unsigned cpu, bool to_the_end)
{
	uint8_t bytes[READ_BYTES];
	for (ssize_t got; (got = read(f->fds[cpu].fd, bytes, sizeof(bytes))) > 0;) {
		size_t used = (size_t)got;
		if (f->text) {
			for (uint8_t *at = bytes;
			     (at = memchr(at, '\n', used - (size_t)(at - bytes))); at++)
				f->count++;
		} else {
			struct page_walk walk;
			struct record record;
			page_open(&walk, bytes, used, sizeof(long));
			while (page_next(&walk, &record))
				add(f, record.data);
			used = (size_t)(walk.end - bytes);
		}
		if (!to_the_end && used < 2048)
			return;
	}
}

static bool open_perf(struct floor *f, const char *event)
{
	char path[256];
	int64_t id;
	text_format(path, sizeof(path), TRACEFS "/events/%s/id", event);
	if (file_read_i64(path, &id) < 0)
		return false;

	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = (uint64_t)id,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TIME | (f->offset ? PERF_SAMPLE_RAW : PERF_SAMPLE_TID),
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC_RAW,
		.watermark = 1,
		.wakeup_watermark = RING_BYTES / 4,
	};
	for (unsigned cpu = 0; cpu < f->cpu_count; cpu++) {
		f->fds[cpu].fd =
			(int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
		f->rings[cpu] = mmap(NULL, RING_BYTES + (size_t)getpagesize(),
				     PROT_READ | PROT_WRITE, MAP_SHARED, f->fds[cpu].fd, 0);
		if (f->rings[cpu] == MAP_FAILED)
			return false;
	}
	return true;
}

/* A sample is its header, the time, a 32-bit size and the record. Words never wrap. */
static void drain_perf(struct floor *f, unsigned cpu)
{
	struct perf_event_mmap_page *ring = f->rings[cpu];
	const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;

	for (uint64_t tail = ring->data_tail; tail < head; tail += header.size) {
		memcpy(&header, data + tail % RING_BYTES, sizeof(header));
		if (header.type == PERF_RECORD_SAMPLE)
			add(f, data + (tail + 20 + f->offset) % RING_BYTES - f->offset);
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

static int run(struct floor *f, char **command)
{
	int status = 1;
	pid_t child = fork();
	if (child == 0) {
		execvp(command[0], command);
		_exit(127);
	}

	setpriority(PRIO_PROCESS, 0, -19);
	f->fds[f->cpu_count].fd = (int)syscall(SYS_pidfd_open, child, 0);
	for (unsigned i = 0; i <= f->cpu_count; i++)
		f->fds[i].events = POLLIN;

	for (bool last = child < 0; !last;) {
		poll(f->fds, f->cpu_count + 1, 100);
		last = waitpid(child, &status, WNOHANG) != 0;
		if (last && f->instance[0])
			set(f, "tracing_on", "0");
		for (unsigned cpu = 0; cpu < f->cpu_count; cpu++) {
			if (f->instance[0])
				drain_ftrace(f, cpu, last);
			else
				drain_perf(f, cpu);
		}
	}
	printf("floor count=%" PRIu64 " sum=%" PRIu64 "\n", f->count, f->sum);
	return status != 0;
}

int main(int argc, char **argv)
{
	struct floor f = { .cpu_count = (unsigned)sysconf(_SC_NPROCESSORS_ONLN) };
	uint64_t offset;
	if (argc < 5 || !text_to_u64(argv[3], &offset) || f.cpu_count > MAX_CPUS) {
		fputs(usage, stderr);
		return 2;
	}

	f.offset = (unsigned)offset;
	f.text = strcmp(argv[1], "text") == 0;
	bool ready =
		strcmp(argv[1], "perf") == 0 ? open_perf(&f, argv[2]) : open_ftrace(&f, argv[2]);
	if (!ready)
		perror("bench_floor");

	int status = ready ? run(&f, argv + 4) : 1;
	for (unsigned cpu = 0; cpu < f.cpu_count; cpu++)
		if (f.fds[cpu].fd > 0)
			close(f.fds[cpu].fd);
	if (f.instance[0])
		rmdir(f.instance);
	return status;
}
