/*
 * The load is lseek() on a file in memory, to a random offset. raw_syscalls/sys_exit shows that as
 * the call's result, which tells the load from everything else on the machine, in any pid
 * namespace. Unlike a syscalls/ event, it needs no option and sees a 32-bit gatord too.
 */
#include "daemon/modes/doctor/short_capture.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include "daemon/capture/recorder.h"
#include "daemon/modes/doctor/cpu_tour.h"
#include "events/catalogue/catalogue.h"
#include "protocol/wire.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

/* Few enough for the smallest ring, so that nothing is lost however late it is read. */
#define CALLS_PER_CPU 50

#define RESOLUTION_NS (100 * NS_PER_MS)

enum short_total {
	TOTAL_CALLS,
	TOTAL_RESULTS,
	TOTAL_KINDS
};

static const char *counter_id(size_t kind)
{
	return kind == TOTAL_CALLS ? "ftrace_calls" : "ftrace_results";
}

struct cpu_tally {
	int64_t made[TOTAL_KINDS];
	int64_t seen[TOTAL_KINDS];
};

struct short_capture {
	const struct daemon *daemon;
	struct tracing *tracing;
	const struct short_plan *plan;
	struct short_result *result;
	size_t kinds; /* how many of enum short_total are in use */
	int fd;
	long offset;
	char group[16]; /* of the series that hold the load */
	uint32_t series[TOTAL_KINDS];
	struct cpu_tally *cpus;
	struct catalogue *catalogue;
	struct selected counters[TOTAL_KINDS];
};

/* A static probe's note outlasts stripping, as a function's name would not. */
#ifdef __thumb2__
__attribute__((target("arm"))) /* Thumb code cannot be probed. */
#endif
static __attribute__((noinline)) void
pass_static_probe(void)
{
	__asm__ volatile("1: nop\n"
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"
			 ".balign 4\n"
			 ".4byte 8, 3f - 2f, 3\n" /* the sizes of owner and content; the type */
			 ".asciz \"stapsdt\"\n"
			 "2: .dc.a 1b, 0, 0\n" /* its address; no base, and no semaphore */
			 ".asciz \"gatord\", \"doctor\", \"\"\n"
			 "3: .balign 4\n"
			 ".popsection");
}

static void make_calls(void *argument, unsigned cpu)
{
	struct short_capture *c = argument;
	for (unsigned i = 0; i < CALLS_PER_CPU; i++) {
		pass_static_probe();
		c->cpus[cpu].made[TOTAL_RESULTS] += syscall(SYS_lseek, c->fd, c->offset, SEEK_SET);
		c->cpus[cpu].made[TOTAL_CALLS]++;
	}
}

/* Odd, as other programs' offsets seldom are, and with more than 32 bits where a long has them. */
static long choose_offset(void)
{
	uint64_t random;
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
		random = clock_now_ns();
	uint64_t top = UINT64_C(1) << (sizeof(long) == 8 ? 47 : 30);
	return (long)(top | random % top | 1);
}

static void take_series(void *context, const struct series *series)
{
	struct short_capture *c = context;
	for (size_t kind = 0; kind < c->kinds; kind++)
		if (text_equal(series->counter, counter_id(kind)) &&
		    text_equal(series->group, c->group) && !*series->part)
			c->series[kind] = series->id;
}

static void take_sample(void *context, const struct sample *sample)
{
	struct short_capture *c = context;
	for (size_t kind = 0; kind < c->kinds; kind++)
		if (sample->series == c->series[kind] && sample->cpu < c->daemon->machine.cpu_count)
			(void)__builtin_add_overflow(c->cpus[sample->cpu].seen[kind], sample->value,
						     &c->cpus[sample->cpu].seen[kind]);
}

static void take_notice(void *context, const struct notice *notice)
{
	struct error *first = &((struct short_capture *)context)->result->notice;
	const struct notice_meaning *meaning = notice_meaning(notice->kind);
	if (meaning->harm != HARMS_TOTALS || *first->text)
		return;

	const char *text = notice->text;
	if (strstr(text, "; "))
		error_format(first, 0, "%s", text);
	else
		error_format(first, 0, "%s %s; %s", meaning->what,
			     meaning->fate ? meaning->fate : text, meaning->effect);
}

static void write_counter(const struct short_capture *c, size_t kind, struct xml_writer *w)
{
	xml_open(w, "event");
	xml_put(w, "counter", counter_id(kind));
	xml_put(w, "class", "incident");
	xml_put_bool(w, "per_cpu", true);
	if (c->plan->function) {
		xml_put(w, "function", c->plan->function);
		xml_put(w, "measure", "count");
	} else {
		xml_put(w, "tracepoint", "raw_syscalls/sys_exit");
		xml_put(w, "group_by", "id");
		xml_put(w, "arg", kind == TOTAL_RESULTS ? "ret" : NULL);
	}
	/* What has a filter cannot be summed in the kernel. */
	if (!c->plan->function && c->plan->collector != COLLECTOR_AUTO)
		xml_putf(w, "filter", "ret == %ld", c->offset);
	xml_close(w, "event");
}

static int define_counters(struct short_capture *c, struct error *err)
{
	struct buffer xml = { 0 };
	struct xml_writer w = { .out = &xml };
	xml_open(&w, "events");
	for (size_t kind = 0; kind < c->kinds; kind++)
		write_counter(c, kind, &w);
	xml_close(&w, "events");

	int rc = xml.failed ? error_no_memory(err) : catalogue_open(&c->catalogue, err);
	if (rc == 0)
		rc = catalogue_add_text(c->catalogue, ORIGIN_HOST, "doctor", xml.data, xml.length,
					err);
	for (size_t kind = 0; rc == 0 && kind < c->kinds; kind++)
		c->counters[kind].counter = catalogue_find(c->catalogue, counter_id(kind));
	buffer_free(&xml);
	return rc;
}

/* Ends the tour either way. */
static int record(struct short_capture *c, struct cpu_tour *tour, struct error *err)
{
	static const struct sink_ops ops = { .series = take_series,
					     .sample = take_sample,
					     .notice = take_notice };
	const struct short_plan *plan = c->plan;
	struct log log = c->daemon->log;
	if (log.level < LOG_LEVEL_DEBUG)
		log.level = LOG_LEVEL_ERROR;

	const struct recorder_config config = {
		.settings = &(struct settings){ .protocol = WIRE_PROTOCOL,
						.collector = plan->collector,
						.sums_at_risk = plan->collector == COLLECTOR_AUTO,
						.sums_only = plan->collector == COLLECTOR_AUTO,
						.efficient_ftrace = true,
						.resolution_ns = RESOLUTION_NS,
						.mmap_pages = c->daemon->options->mmap_pages,
						.target.system_wide = plan->system_wide },
		.selection = &(struct selection){ .items = c->counters,
						  .count = c->kinds,
						  .definitions = "" },
		.machine = &c->daemon->machine,
		.scope = &(struct scope){ .system_wide = plan->system_wide,
					  .tids = &tour->tid,
					  .tid_count = !plan->system_wide },
		.tracing = c->tracing,
		.receiver = &(struct receiver){ .values = { &ops, c } },
		.log = &log,
	};
	struct recorder *recorder = NULL;
	int rc = recorder_open(&recorder, &config, err);
	if (rc == 0)
		rc = recorder_start(recorder, err);
	if (rc == 0) {
		rc = cpu_tour_run(tour, err);
		recorder_stop(recorder);
	} else {
		cpu_tour_cancel(tour);
	}
	recorder_close(recorder);
	return rc;
}

static void compare(const struct short_capture *c)
{
	struct short_result *result = c->result;
	result->is_exact = true;
	for (const struct cpu_tally *t = c->cpus; t < c->cpus + c->daemon->machine.cpu_count; t++) {
		result->cpus += t->made[TOTAL_CALLS] > 0;
		result->made += (uint64_t)t->made[TOTAL_CALLS];
		result->seen += (uint64_t)t->seen[TOTAL_CALLS];
		for (size_t kind = 0; kind < c->kinds; kind++)
			result->is_exact &= t->seen[kind] == t->made[kind];
	}
}

/* The recorder puts it before a message, but it would mean nothing to the user. */
static void drop_counter_name(struct error *err)
{
	for (size_t kind = 0; kind < TOTAL_KINDS; kind++) {
		size_t length = strlen(counter_id(kind)) + strlen(": ");
		if (text_starts_with(err->text, counter_id(kind)) && strlen(err->text) > length)
			memmove(err->text, err->text + length, strlen(err->text + length) + 1);
	}
}

int short_capture_run(const struct daemon *d, struct tracing *tracing,
		      const struct short_plan *plan, struct short_result *out, struct error *err)
{
	struct short_capture c = { .daemon = d,
				   .tracing = tracing,
				   .plan = plan,
				   .result = out,
				   .kinds = plan->function ? 1 : TOTAL_KINDS,
				   .offset = choose_offset(),
				   .series = { UINT32_MAX, UINT32_MAX } };
	struct cpu_tour tour = { .cpu_count = d->machine.cpu_count,
				 .visit = make_calls,
				 .argument = &c };
	*out = (struct short_result){ 0 };
	if (!plan->function)
		text_format(c.group, sizeof(c.group), "%d", SYS_lseek);
	c.fd = memfd_create("gatord-doctor", MFD_CLOEXEC);
	if (c.fd < 0)
		return error_errno(err, errno, "cannot make a file in memory");

	c.cpus = calloc(d->machine.cpu_count, sizeof(*c.cpus));
	int rc = c.cpus ? define_counters(&c, err) : error_no_memory(err);
	if (rc == 0)
		rc = cpu_tour_prepare(&tour, err);
	if (rc == 0)
		rc = record(&c, &tour, err);
	if (rc == 0)
		compare(&c);
	else
		drop_counter_name(err);
	drop_counter_name(&out->notice);
	catalogue_close(c.catalogue);
	free(c.cpus);
	file_close(&c.fd);
	return rc;
}
