#include "host/stream/phase_reader.h"

#include <stdlib.h>
#include <string.h>

#include "events/meters/meter.h"
#include "events/text/trace_line.h"
#include "support/text.h"

#define LIMIT_OPEN 65536

struct open_phase {
	struct open_phase *outer;
	struct phase phase;
	char texts[];
};

bool phases_are_logged_by(const struct counter *counter)
{
	return counter->log == LOG_RECORDS_FIELDS && meter_reads_markers(counter);
}

static struct open_phase *open_at(const uint64_t *value)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return value ? (struct open_phase *)(uintptr_t)*value : NULL;
}

static bool is_inside(const struct dispatcher *o, const struct phase *phase)
{
	const struct narrowing *n = &o->narrowing;
	struct time_range rest = { phase->from_ns,
				   phase->to_ns + (phase->to_ns == phase->from_ns) };
	return narrowing_next_part(n, &rest, &(struct time_range){ 0 }) &&
	       (!narrowing_limits_threads(n) ||
		narrowing_has_thread(n, phase->pid, phase->tid,
				     tasks_name(o->tasks, phase->pid, phase->from_ns),
				     tasks_name(o->tasks, phase->tid, phase->from_ns)));
}

void phase_reader_emit(struct phase_reader *r, const struct phase *phase)
{
	if (!r->watches.count || !is_inside(r->dispatcher, phase))
		return;
	for (size_t i = 0; i < r->watches.count; i++)
		r->watches.items[i].watcher(r->watches.items[i].context, phase);
}

void phase_reader_begin(struct phase_reader *r, uint64_t key, const struct phase *phase)
{
	if (r->open_count == LIMIT_OPEN) {
		dispatcher_report(r->dispatcher, NOTICE_LIMIT, NO_CPU, 1,
				  "over 65,536 phases were open at once; end each one that begins");
		return;
	}
	size_t name = strlen(phase->name) + 1, channel = strlen(phase->channel) + 1;
	struct open_phase *outer = open_at(map_find(&r->open, key));
	struct open_phase *open = malloc(sizeof(*open) + name + channel);
	if (!open || !map_put(&r->open, key, (uintptr_t)open)) {
		free(open);
		dispatcher_out_of_memory(r->dispatcher);
		return;
	}
	r->open_count++;
	open->outer = outer;
	open->phase = *phase;
	open->phase.name = memcpy(open->texts, phase->name, name);
	open->phase.channel = memcpy(open->texts + name, phase->channel, channel);
	if (outer)
		open->phase.lane = outer->phase.lane + 1;
}

static struct open_phase *close_phase(struct phase_reader *r, struct open_phase *open,
				      uint64_t time_ns)
{
	struct open_phase *outer = open->outer;
	open->phase.to_ns = time_ns > open->phase.from_ns ? time_ns : open->phase.from_ns;
	phase_reader_emit(r, &open->phase);
	r->open_count--;
	free(open);
	return outer;
}

void phase_reader_end(struct phase_reader *r, uint64_t key, uint64_t time_ns)
{
	uint64_t *innermost = map_find(&r->open, key);
	if (innermost && !(*innermost = (uintptr_t)close_phase(r, open_at(innermost), time_ns)))
		map_remove(&r->open, key);
}

void phase_reader_finish(struct phase_reader *r)
{
	for (size_t i = 0; i < r->open.capacity; i++) {
		const struct map_slot *slot = &r->open.slots[i];
		for (struct open_phase *open = slot->used ? open_at(&slot->value) : NULL; open;) {
			open->phase.is_unfinished = true;
			open = close_phase(r, open, r->dispatcher->newest_ns);
		}
	}
	map_free(&r->open);
	r->open = (struct map){ 0 };
}

void phase_reader_free(struct phase_reader *r)
{
	r->watches.count = 0;
	phase_reader_finish(r);
	free(r->watches.items);
}

/* What follows "LETTER|PID|": a name, which only in B and I lines may hold a bar, and a number. */
static void take_atrace(struct phase_reader *r, char letter, char *rest, struct phase *phase)
{
	uint64_t thread = phase_key(KEY_OF_THREAD, (uint32_t)phase->tid, 0);
	phase->name = letter == 'B' || letter == 'I' ? rest : strsep(&rest, "|");
	if (letter == 'B') {
		phase_reader_begin(r, thread, phase);
	} else if (letter == 'E') {
		phase_reader_end(r, thread, phase->from_ns);
	} else if (letter == 'I') {
		phase->kind = PHASE_MARKER;
		phase_reader_emit(r, phase);
	} else if (!rest || !text_to_i64(strsep(&rest, "|"), &phase->value)) {
		dispatcher_report(r->dispatcher, NOTICE_REMARK, NO_CPU, 1,
				  "C|, S| and F| lines that end in no whole number were left out");
	} else if (letter == 'C') {
		phase->kind = PHASE_LEVEL;
		phase_reader_emit(r, phase);
	} else {
		uint64_t key = phase_key(KEY_OF_COOKIE, (uint64_t)phase->value,
					 map_hash(phase->name, strlen(phase->name)) ^
						 (uint32_t)phase->pid);
		phase->value = 0;
		phase->channel = "async";
		if (letter == 'S')
			phase_reader_begin(r, key, phase);
		else
			phase_reader_end(r, key, phase->from_ns);
	}
}

void phase_reader_marker(struct phase_reader *r, const struct hit *hit)
{
	static const char prefix[] = TRACE_MARKER_EVENT ": ";
	char line[sizeof(prefix) + PHASE_NAME_BYTES];
	if (!r->watches.count || hit->length < sizeof(prefix))
		return;
	size_t length = hit->length < sizeof(line) ? hit->length : sizeof(line) - 1;
	memcpy(line, hit->data, length);
	line[length] = '\0';
	line[strcspn(line, "\r\n")] = '\0';
	if (!text_starts_with(line, prefix))
		return;

	char *rest = line + strlen(prefix);
	const char *letter = strsep(&rest, "|"), *pid_text = strsep(&rest, "|");
	uint64_t pid = 0;
	if (strlen(letter) != 1 || !strchr("BECISF", *letter) ||
	    (*letter != 'E' && (!rest || !text_to_u64(pid_text, &pid) || pid > INT32_MAX)))
		return;

	/* In a container, a program does not know its own id as the kernel's records give it. */
	int32_t known_pid = tasks_pid(r->dispatcher->tasks, hit->tid);
	struct phase phase = { .channel = "",
			       .pid = known_pid ? known_pid : (int32_t)pid,
			       .tid = hit->tid,
			       .from_ns = hit->time_ns,
			       .to_ns = hit->time_ns,
			       .divisor = 1 };
	take_atrace(r, *letter, rest, &phase);
}
