/* The meter that has no values, but keeps the table of threads true for those that need it. */
#include "events/meters/meter.h"
#include "support/text.h"

/* The kernel's CLONE_THREAD and CLONE_INTO_CGROUP. */
#define CLONES_THREAD 0x10000
#define CLONES_INTO_CGROUP 0x200000000

/* A record's numbers and text, in the order of the subscription's fields. */
struct thread_event {
	int32_t tid;
	int64_t number;
	const char *text;
	size_t length;
};

enum {
	TID_FIELD,
	TEXT_FIELD,
	NUMBER_FIELD,
	OLD_NAME_FIELD, /* of a rename */
};

static void doubt(const struct meter *m, uint64_t time_ns, const char *cause)
{
	/* These records count from before the origin, where their time has wrapped. */
	series_store_report(m->store, NOTICE_HIDDEN, time_ns < BINS_HOLD_NS ? time_ns : 0, 0,
			    "%s, so some hits may be in the wrong group", cause);
}

static bool read_event(const struct subscription *s, const struct record *record,
		       struct thread_event *event)
{
	int64_t tid;
	const uint8_t *text = NULL;
	*event = (struct thread_event){ 0 };
	if (!field_integer(s->fields[TID_FIELD], record, &tid) ||
	    (s->fields[TEXT_FIELD] &&
	     !field_bytes(s->fields[TEXT_FIELD], record, &text, &event->length)) ||
	    (s->fields[NUMBER_FIELD] &&
	     !field_integer(s->fields[NUMBER_FIELD], record, &event->number))) {
		doubt(s->meter, record->time_ns, "a record about a thread was not understood");
		return false;
	}
	event->tid = (int32_t)tid;
	event->text = (const char *)text;
	return true;
}

static void check_memory(const struct meter *m)
{
	if (m->threads->ran_out)
		series_store_out_of_memory(m->store);
	m->threads->ran_out = false;
}

static const char *as_name(char name[THREAD_NAME_BYTES], const void *text, size_t length)
{
	text_format(name, THREAD_NAME_BYTES, "%.*s", (int)length, (const char *)text);
	return name;
}

static void new_hit(const struct subscription *s, struct cpu_bins *cpu, const struct record *record)
{
	struct thread_event event;
	char name[THREAD_NAME_BYTES];
	(void)cpu;
	if (!read_event(s, record, &event))
		return;
	threads_add(s->meter->threads, event.tid, record_tid(record->data),
		    (event.number & CLONES_THREAD ? BORN_THREAD : BORN_PROCESS) |
			    (event.number & CLONES_INTO_CGROUP ? BORN_ELSEWHERE : BORN_PROCESS));
	threads_rename(s->meter->threads, event.tid, NULL, as_name(name, event.text, event.length));
	check_memory(s->meter);
}

/* Some kernels from 6.14 on have no field for the thread, which is then the one that renames. */
static void rename_hit(const struct subscription *s, struct cpu_bins *cpu,
		       const struct record *record)
{
	struct thread_event event;
	const uint8_t *old_text;
	size_t old_length;
	(void)cpu;
	if (!read_event(s, record, &event))
		return;

	char name[THREAD_NAME_BYTES], old_name[THREAD_NAME_BYTES];
	const char *old = NULL;
	if (s->fields[OLD_NAME_FIELD] &&
	    field_bytes(s->fields[OLD_NAME_FIELD], record, &old_text, &old_length))
		old = as_name(old_name, old_text, old_length);
	as_name(name, event.text, event.length);

	struct threads *threads = s->meter->threads;
	bool names_renamer = old && s->fields[TID_FIELD]->offset == RECORD_TID_OFFSET;
	bool was_right = names_renamer ? threads_rename_by(threads, event.tid, old, name)
				       : threads_rename(threads, event.tid, old, name);
	if (!was_right)
		doubt(s->meter, record->time_ns,
		      "a thread that called exec may have run under the id of its process's first "
		      "thread, which has another name");
	check_memory(s->meter);
}

static void free_hit(const struct subscription *s, struct cpu_bins *cpu,
		     const struct record *record)
{
	struct thread_event event;
	(void)cpu;
	if (read_event(s, record, &event))
		threads_remove(s->meter->threads, event.tid);
}

/* Hierarchy 0 is cgroup v2. */
static void move_hit(const struct subscription *s, struct cpu_bins *cpu,
		     const struct record *record)
{
	struct thread_event event;
	(void)cpu;
	if (!s->meter->threads->with_cgroups || !read_event(s, record, &event) || event.number)
		return;
	if (!threads_move(s->meter->threads, event.tid, event.text, event.length))
		doubt(s->meter, record->time_ns,
		      "a thread left the cgroup that it was started in or taken to before that "
		      "could be read");
	check_memory(s->meter);
}

/* Threads are then looked up afresh, so that a long capture recovers. */
static void lose_threads(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	(void)cpu;
	threads_free(m->threads);
	doubt(m, time_ns, "records of new and renamed threads were missed");
}

static int follow(struct meter *m, const char *tracepoint, subscription_function *hit,
		  const char *text, const char *number, struct error *err)
{
	struct subscription s = { .hit = hit, .incidental = true };
	int rc = formats_find(m->config->formats, tracepoint, &s.format, err);
	if (rc < 0)
		return rc;

	s.fields[TID_FIELD] = format_field(s.format, "pid", NULL);
	if (!s.fields[TID_FIELD])
		s.fields[TID_FIELD] = format_field(s.format, "common_pid", err);
	s.fields[OLD_NAME_FIELD] = format_field(s.format, "oldcomm", NULL);
	s.fields[TEXT_FIELD] = text ? format_field(s.format, text, err) : NULL;
	s.fields[NUMBER_FIELD] = number ? format_field(s.format, number, err) : NULL;
	if (!s.fields[TID_FIELD] || (text && !s.fields[TEXT_FIELD]) ||
	    (number && !s.fields[NUMBER_FIELD]))
		return -ENOENT;
	return meter_subscribe(m, s, err);
}

int follow_threads_open(struct meter *m, struct error *err)
{
	static const struct meter_ops ops = { .lost = lose_threads };
	m->ops = &ops;
	m->ordered = true;
	m->groups = groups_new(&(struct groups_config){ .store = m->store, .counter = m->counter });
	if (!m->groups)
		return error_no_memory(err);

	int rc = follow(m, "task/task_newtask", new_hit, "comm", "clone_flags", err);
	if (rc == 0)
		rc = follow(m, "task/task_rename", rename_hit, "newcomm", NULL, err);
	if (rc == 0)
		rc = follow(m, "sched/sched_process_free", free_hit, NULL, NULL, err);
	if (rc < 0) {
		error_prefix(err, "threads cannot be followed");
		return rc;
	}
	/* A later counter may need it; and without it the kernel has no cgroups. */
	rc = follow(m, "cgroup/cgroup_attach_task", move_hit, "dst_path", "dst_root", err);
	return rc == -ENOENT && !m->threads->with_cgroups ? 0 : rc;
}
