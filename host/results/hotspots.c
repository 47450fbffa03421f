#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/results/hit_text.h"
#include "host/results/hotspot_state.h"
#include "support/text.h"

/* A record's common_flags, and its bits for a hard interrupt, a softirq and an NMI. */
#define FLAGS_OFFSET 2
#define INTERRUPT_FLAGS (0x08 | 0x10 | 0x40)

/* Stacks wait for their names until the results are wanted, or until they take this much. */
#define UNNAMED_BYTES (STRING_COUNTS_LIMIT_BYTES / 2)

/* Past this, new addresses and stacks share rows, so that a late function still gets its own. */
#define CROWDED_BYTES (STRING_COUNTS_LIMIT_BYTES / 4 * 3)

/* What an unnamed stack's key starts with; its words follow. */
struct stack_head {
	const char *command;
	int32_t tid; /* of a sleep with no stack */
	char letter;
	bool in_interrupt;
	bool is_idle;
	bool has_callers;
};

static struct profile *profile_of(struct hotspots *h, enum profile_kind kind,
				  const struct counter *counter)
{
	for (size_t i = 0; i < h->profiles.count; i++) {
		struct profile *p = &h->profiles.items[i];
		if (p->kind == kind &&
		    (p->counter == counter ||
		     (p->counter && counter && text_equal(p->counter->id, counter->id))))
			return p;
	}
	if (!array_push(&h->profiles,
			(struct profile){ .view = &h->view, .kind = kind, .counter = counter })) {
		stream_out_of_memory(h->stream);
		return NULL;
	}
	return &h->profiles.items[h->profiles.count - 1];
}

const char *hotspots_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* A semicolon in a name would make two frames of it. */
static void add_frame(struct buffer *out, const char *name)
{
	size_t start = out->length;
	text_add_printable(out, name, strlen(name));
	for (size_t i = start; i < out->length; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static void add_folded(struct hotspots *h, const struct stack_head *head, const char *root,
		       size_t depth)
{
	if (!h->view.folded)
		buffer_printf(&h->key, "%s%c%.0" PRId32 "%c", stacks_state_name(head->letter), '\0',
			      head->tid, '\0');
	add_frame(&h->key, head->command);
	if (head->tid && h->view.folded)
		buffer_printf(&h->key, ";[thread %" PRId32 "];[%s]", head->tid,
			      stacks_state_name(head->letter));
	if (root)
		buffer_printf(&h->key, ";%s", root);
	for (size_t i = depth; i-- > 0;) {
		const struct place *place = &h->chain.frames[i];
		if (place->in_kernel && h->view.user_only)
			continue;
		bool needs_brackets = !place->symbol && place->object[0] != '[';
		buffer_add_text(&h->key, needs_brackets ? ";[" : ";");
		add_frame(&h->key,
			  place->symbol ? place->symbol : hotspots_base_name(place->object));
		buffer_add_text(&h->key, needs_brackets ? "]" : place->in_kernel ? "_[k]" : "");
	}
}

static void add_cells(struct hotspots *h, const char *command, const struct place *site)
{
	for (size_t i = 0; i < h->view.key_count; i++) {
		enum hotspot_key key = h->view.keys[i];
		if (key == HOTSPOT_SYMBOL)
			buffer_add_byte(&h->key, site->in_kernel ? KERNEL_MARK : USER_MARK);
		if (key == HOTSPOT_COMMAND)
			buffer_add_text(&h->key, command);
		else if (key == HOTSPOT_OBJECT)
			buffer_add_text(&h->key, site->object);
		else if (site->symbol)
			buffer_add_text(&h->key, site->symbol);
		else
			buffer_printf(&h->key, "0x%" PRIx64, site->offset);
		buffer_add_byte(&h->key, '\0');
	}
}

/* If the key that has just been made is a new one in a crowded table, takes it back. */
static bool must_merge(struct hotspots *h, struct profile *p, uint64_t amount)
{
	if (string_counts_bytes(&p->rows) < CROWDED_BYTES ||
	    string_map_find_bytes(&p->rows.keys, buffer_text(&h->key), h->key.length))
		return false;
	buffer_clear(&h->key);
	p->merged += amount;
	return true;
}

/* The row whose key has just been made. */
static struct string_counts_entry *take_row(struct hotspots *h, struct profile *p, uint64_t count,
					    uint64_t amount)
{
	struct string_counts_entry *row = NULL;
	if (h->key.failed)
		stream_out_of_memory(h->stream);
	else
		row = string_counts_add(&p->rows, buffer_text(&h->key), h->key.length, count,
					amount);
	buffer_clear(&h->key);
	return row;
}

/* A function that is on a stack twice has still been on it for that one sample. */
static void credit(struct hotspots *h, struct string_counts_entry *row, uint64_t amount)
{
	if (row && row->last_stack != h->stacks_named) {
		row->last_stack = h->stacks_named;
		row->with_callees += amount;
	}
}

static struct string_counts_entry *caller_row(struct hotspots *h, struct profile *p,
					      const char *command, const struct place *site)
{
	struct recent_row *recent =
		&h->recent[map_scatter((uintptr_t)site->symbol + (uintptr_t)command) % RECENT_ROWS];
	if (recent->symbol == site->symbol && recent->command == command &&
	    recent->object == site->object)
		return &p->rows.entries.items[recent->index];

	add_cells(h, command, site);
	struct string_counts_entry *row = take_row(h, p, 0, 0);
	if (row)
		*recent = (struct recent_row){ command, site->object, site->symbol, row->index };
	return row;
}

/* An address to which a call returns is no function, so it gets no row of its own. */
static bool has_caller_row(const struct hotspot_view *view, const struct place *site)
{
	for (size_t i = 0; !site->symbol && i < view->key_count; i++)
		if (view->keys[i] == HOTSPOT_SYMBOL)
			return false;
	return true;
}

static const struct place *site_of(const struct hotspots *h, const struct stack_head *head)
{
	const struct place *site = h->view.user_only ? call_chain_user_site(&h->chain) : NULL;
	return site ? site : call_chain_site(&h->chain, head->in_interrupt);
}

static void add_site(struct hotspots *h, struct profile *p, const struct stack_head *head,
		     const struct string_counts_entry *seen)
{
	static const struct place nowhere = { .object = PLACE_UNKNOWN, .symbol = PLACE_UNKNOWN };
	const struct place *site = site_of(h, head);
	add_cells(h, head->command, site ? site : &nowhere);
	if (site && !has_caller_row(&h->view, site) && must_merge(h, p, seen->amount))
		add_cells(h, head->command,
			  &(struct place){ site->object, "[other addresses]", 0, site->in_kernel });
	credit(h, take_row(h, p, seen->count, seen->amount), seen->amount);

	while (p->kind == PROFILE_SAMPLES && site && ++site < h->chain.frames + h->chain.count)
		if (has_caller_row(&h->view, site))
			credit(h, caller_row(h, p, head->command, site), seen->amount);
}

static void name_stack(struct hotspots *h, struct profile *p,
		       const struct string_counts_entry *seen)
{
	const struct string_entry *key = p->unnamed.keys.entries.items[seen->index];
	struct stack_head head;
	memcpy(&head, key->key, sizeof(head));
	memcpy(h->located.words, key->key + sizeof(head), key->length - sizeof(head));
	h->located.depth = (key->length - sizeof(head)) / sizeof(uint64_t);
	call_chain_read(&h->chain, h->symbols, &h->located);
	h->stacks_named++;

	/* An idle CPU that serves an interrupt is at work. */
	if (head.is_idle && (p->kind == PROFILE_SLEEPS || !call_chain_has_interrupt(&h->chain))) {
		p->idle += seen->amount;
		return;
	}
	bool is_cut_short = head.has_callers && call_chain_is_cut_short(&h->chain);
	if (is_cut_short)
		p->cut_short[call_chain_cut_cause(&h->chain, &h->located)] += seen->amount;
	p->with_callers += head.has_callers ? seen->amount : 0;

	buffer_clear(&h->key);
	if (p->kind != PROFILE_SLEEPS && !h->view.folded) {
		add_site(h, p, &head, seen);
		return;
	}
	add_folded(h, &head, is_cut_short && p->kind != PROFILE_HITS ? CALL_CHAIN_CUT_SHORT : NULL,
		   h->chain.count);
	const struct place *site = site_of(h, &head);
	if (site && must_merge(h, p, seen->amount))
		add_folded(h, &head, "[other callers]", (size_t)(site - h->chain.frames) + 1);
	take_row(h, p, seen->count, seen->amount);
}

static void name_stacks(struct hotspots *h, struct profile *p)
{
	symbols_refresh(h->symbols);
	memset(h->recent, 0, sizeof(h->recent));
	for (size_t i = 0; i < p->unnamed.entries.count; i++)
		name_stack(h, p, &p->unnamed.entries.items[i]);
	string_counts_free(&p->unnamed);
}

static void count_stack(struct hotspots *h, struct profile *p, const struct stack_head *head,
			const struct located_stack *stack, uint64_t count, uint64_t amount)
{
	buffer_clear(&h->key);
	buffer_add(&h->key, head, sizeof(*head));
	buffer_add(&h->key, stack->words, stack->depth * sizeof(*stack->words));
	if (h->key.failed ||
	    !string_counts_add(&p->unnamed, h->key.data, h->key.length, count, amount))
		stream_out_of_memory(h->stream);
	if (string_counts_bytes(&p->unnamed) > UNNAMED_BYTES)
		name_stacks(h, p);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct hotspots *h = context;
	const struct counter *counter = stream_series(h->stream, hit->series)->counter;
	struct profile *p =
		counter->log == LOG_RECORDS_STACKS ? profile_of(h, PROFILE_HITS, counter) : NULL;
	if (!p)
		return;

	const struct stack_head head = {
		.command = hit_task(h->stream, hit),
		.in_interrupt =
			hit->length > FLAGS_OFFSET && hit->data[FLAGS_OFFSET] & INTERRUPT_FLAGS,
		.has_callers = true,
	};
	int32_t pid = hit->pid ? hit->pid : tasks_pid(stream_tasks(h->stream), hit->tid);
	h->located.depth = 0;
	located_stack_add(&h->located, h->symbols, hit->stack, hit->depth, pid, hit->time_ns);
	count_stack(h, p, &head, &h->located, 1, 1);
}

static void on_stack(void *context, const struct timed_stack *seen)
{
	struct hotspots *h = context;
	const struct sched_thread *thread = seen->thread;
	struct profile *p =
		profile_of(h, seen->is_sleep ? PROFILE_SLEEPS : PROFILE_SAMPLES, seen->counter);
	if (!p)
		return;

	const struct stack_head head = {
		.command = !thread	   ? IDLE_TASK
			   : *thread->name ? thread->name
					   : UNKNOWN_TASK,
		.tid = thread && seen->is_sleep && !seen->has_callers ? thread->tid : 0,
		.letter = seen->letter,
		.is_idle = !h->view.with_idle && (!thread || seen->letter == 'I'),
		.has_callers = seen->has_callers,
	};
	if (!seen->is_sleep)
		p->period_ns = seen->weight_ns;
	count_stack(h, p, &head, seen->stack, !seen->is_continued,
		    seen->is_sleep ? seen->weight_ns : 1);
}

int hotspots_open(struct hotspots **out, struct stream *stream, struct sched *model,
		  const struct hotspot_view *view, struct error *err)
{
	static const struct sink_ops ops = { .hit = on_hit };
	struct hotspots *h = calloc(1, sizeof(*h));
	if (!h)
		return error_no_memory(err);
	h->stream = stream;
	h->view = *view;
	for (; !view->key_count && h->view.key_count < HOTSPOT_KEYS; h->view.key_count++)
		h->view.keys[h->view.key_count] = (enum hotspot_key)h->view.key_count;

	int rc = symbols_open(&h->symbols, stream, view->symfs, err);
	if (rc == 0)
		symbols_fetch_from(h->symbols, view->target_files);
	const struct stacks_config config = { .stream = stream,
					      .model = model,
					      .symbols = h->symbols,
					      .wants_samples = !view->off_cpu,
					      .wants_sleeps = view->off_cpu,
					      .take = on_stack,
					      .context = h };
	if (rc == 0 && model)
		rc = stacks_open(&h->stacks, &config, err);
	if (rc == 0 && !view->off_cpu)
		rc = stream_add_sink(stream, (struct sink){ &ops, h }, err);
	if (rc < 0) {
		hotspots_close(h);
		return rc;
	}
	*out = h;
	return 0;
}

void hotspots_reset(struct hotspots *h)
{
	for (size_t i = 0; i < h->profiles.count; i++) {
		struct profile *p = &h->profiles.items[i];
		string_counts_free(&p->unnamed);
		string_counts_free(&p->rows);
		p->idle = p->merged = p->with_callers = 0;
		memset(p->cut_short, 0, sizeof(p->cut_short));
	}
}

void hotspots_close(struct hotspots *h)
{
	if (!h)
		return;
	hotspots_reset(h);
	free(h->profiles.items);
	stacks_close(h->stacks);
	symbols_close(h->symbols);
	buffer_free(&h->key);
	free(h);
}

bool hotspots_apply(const struct stream *stream)
{
	for (size_t i = 0; i < stream_counter_count(stream); i++)
		if (stream_counter(stream, i)->log == LOG_RECORDS_STACKS)
			return true;
	return false;
}

static bool have_samples(const struct hotspots *h)
{
	for (size_t i = 0; i < h->profiles.count; i++)
		if (h->profiles.items[i].kind == PROFILE_SAMPLES)
			return true;
	return false;
}

/* Makes the profile if it has had nothing, and moves it to the end. */
static void put_last(struct hotspots *h, enum profile_kind kind, const struct counter *counter)
{
	struct profile *p = profile_of(h, kind, counter);
	if (!p)
		return;
	struct profile moved = *p, *last = &h->profiles.items[h->profiles.count - 1];
	memmove(p, p + 1, (size_t)(last - p) * sizeof(*p));
	*last = moved;
}

void hotspots_settle(struct hotspots *h)
{
	if (h->view.off_cpu)
		put_last(h, PROFILE_SLEEPS, NULL);
	else if (h->stacks && !have_samples(h) && !hotspots_apply(h->stream))
		put_last(h, PROFILE_SAMPLES, NULL);
	for (size_t i = 0; !h->view.off_cpu && i < stream_counter_count(h->stream); i++)
		if (stream_counter(h->stream, i)->log == LOG_RECORDS_STACKS)
			put_last(h, PROFILE_HITS, stream_counter(h->stream, i));

	for (size_t i = 0; i < h->profiles.count; i++) {
		struct profile *p = &h->profiles.items[i];
		name_stacks(h, p);
		string_counts_sort(&p->rows, h->view.by_callees);
	}
}
