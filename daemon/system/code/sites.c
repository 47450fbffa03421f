/*
 * A probe on anything but the first byte of an instruction corrupts the program. So the code is
 * walked along its jumps, and what no jump reaches is taken for code only with evidence. A return
 * may so be missed. Unless every way out is known to lead to a probe, calls with no end count too.
 */
#include "daemon/system/code/sites.h"

#include <elf.h>
#include <stdlib.h>

#include "daemon/system/code/instruction.h"
#include "daemon/system/symbols/branches.h"
#include "support/map.h"
#include "support/text.h"

#define MAX_SHARED_PIECES 64
#define MAX_RETURNS 2048
#define MAX_MARKED_BYTES (1U << 20)
#define MAX_TRIAL_INSTRUCTIONS 256
#define NO_END UINT64_MAX
#define COMPUTED_EXIT "it may leave by a computed jump"

#define ANY_RETURN ((unsigned)(PROBE_RETURN | PROBE_SHARED_RETURN))
#define ROLES_TO_COUNT ((unsigned)(PROBE_ENTRY | PROBE_LOOP | PROBE_NOT_TAKEN))

/* What is known of one byte, beside the probe roles in the lowest bits. */
enum site_mark {
	MARK_ROLES = 0xff,
	MARK_FIRST = 1 << 8,	     /* of an instruction */
	MARK_INSIDE = 1 << 9,	     /* of an instruction */
	MARK_DATA = 1 << 10,	     /* an instruction takes its address */
	MARK_ENTRANCE = 1 << 11,     /* from here, the next probe is an entry's */
	MARK_PIECE = 1 << 12,	     /* a piece starts here */
	MARK_SLIPPED_INTO = 1 << 13, /* reached by a branch, or by running on from another piece */
	MARK_CODE = MARK_FIRST | MARK_INSIDE,
};

enum piece_kind {
	PIECE_MAIN,
	PIECE_COLD,
	PIECE_SHARED, /* other code, which the function jumps to */
};

struct code_piece {
	uint64_t start;
	uint64_t end;
	enum piece_kind kind;
	bool has_computed_jump;
	bool has_shared_return;
};

struct code_walk {
	const struct code_image *image;
	struct sites *out;
	bool follows_tail_calls;
	ARRAY(struct code_piece) pieces;
	size_t shared_count;
	ARRAY(uint64_t) pending;
	ARRAY(uint64_t) jumps; /* those that have no condition, and can be probed */
	struct map marks;
	ARRAY(uint64_t) tables; /* of its computed jumps */
	struct map limits;	/* the numbers that it checks an index against */
	uint64_t last_limit;
	uint64_t held[GENERAL_REGISTERS + 1]; /* the address last put in each; or 0 */
	struct instruction previous;
	bool skips_repeat;
	bool has_exclusive;
	bool has_probed_branch; /* which may lie inside an exclusive sequence */
	bool has_unprobed_loop;
	bool out_of_memory;
	const char *distrust; /* why no return may be probed */
};

static struct instruction decode(const struct code_walk *w, uint64_t address)
{
	size_t length;
	const uint8_t *bytes = code_image_at(w->image, address, &length);
	if (!bytes)
		return (struct instruction){ .probing = PROBING_FAILS };
	if (w->image->machine == EM_X86_64 || w->image->machine == EM_386)
		return instruction_x86(w->image, address, bytes, length);
	if (w->image->machine == EM_AARCH64)
		return instruction_arm64(address, bytes, length);
	return (struct instruction){ 0 };
}

static bool is_code(const struct code_walk *w, uint64_t address)
{
	size_t length;
	return address && code_image_at(w->image, address, &length);
}

static unsigned marks_at(const struct code_walk *w, uint64_t address)
{
	const uint64_t *marks = map_find(&w->marks, address);
	return marks ? (unsigned)*marks : 0;
}

static void mark(struct code_walk *w, uint64_t address, unsigned marks)
{
	w->out_of_memory |= !map_put(&w->marks, address, marks_at(w, address) | marks);
}

static void may_miss_returns(struct code_walk *w, const char *cause)
{
	if (!w->out->untimed_cause)
		w->out->untimed_cause = cause;
}

static bool holds(const struct code_piece *piece, uint64_t address)
{
	return address >= piece->start && address < piece->end;
}

/* Where nothing gives a piece's end, it is all that can be reached from its start. */
static void add_piece(struct code_walk *w, uint64_t address, uint64_t size, enum piece_kind kind)
{
	struct code_piece piece = { address, size ? address + size : NO_END, kind, false, false };
	uint64_t start;
	if (!size && code_image_bounds(w->image, address, &start, &piece.end) &&
	    kind == PIECE_SHARED)
		piece.start = start;
	w->out_of_memory |= !array_push(&w->pieces, piece);
	mark(w, piece.start, MARK_PIECE);
}

/* The innermost piece around an address, which is added if it is new. NULL if it is not to be. */
static struct code_piece *piece_at(struct code_walk *w, uint64_t address)
{
	struct code_piece *best = NULL;
	uint64_t start, end;
	bool has_bounds = code_image_bounds(w->image, address, &start, &end);
	for (size_t i = 0; i < w->pieces.count; i++) {
		struct code_piece *piece = &w->pieces.items[i];
		if (holds(piece, address) && !(has_bounds && piece->end == NO_END) &&
		    (!best || piece->start > best->start))
			best = piece;
	}
	if (best || !w->follows_tail_calls)
		return best;
	if (w->shared_count++ >= MAX_SHARED_PIECES) {
		may_miss_returns(w, "its tail calls lead to too many other functions");
		return NULL;
	}
	add_piece(w, address, 0, PIECE_SHARED);
	return w->out_of_memory ? NULL : &w->pieces.items[w->pieces.count - 1];
}

/* Steps over plain instructions that cannot be probed, and marks the way. 0 if it leads nowhere. */
static uint64_t first_probeable(struct code_walk *w, uint64_t address, enum probing worst,
				unsigned way)
{
	for (;;) {
		struct instruction in = decode(w, address);
		mark(w, address, way);
		if (in.probing <= worst)
			return address;
		if (in.flow != FLOW_NEXT || in.exclusive)
			return 0;
		w->skips_repeat |= way && in.repeats;
		address += in.length;
	}
}

/* The entry's probe will fire next. It must know why, and whether a branch was taken. */
static void add_jump_to_entry(struct code_walk *w, const struct code_piece *piece, uint64_t address,
			      const struct instruction *in)
{
	bool loops = piece->kind == PIECE_COLD ||
		     (piece->kind == PIECE_MAIN && holds(piece, in->target));
	w->out->loops_to_entry |= loops;
	if (!loops && !w->follows_tail_calls)
		return;

	uint64_t next = address + in->length;
	bool may_pass = in->flow == FLOW_BRANCH && decode(w, next).flow != FLOW_TRAP;
	uint64_t passed = may_pass ? first_probeable(w, next, PROBING_WORKS, 0) : 0;
	if (in->probing != PROBING_WORKS || (may_pass && !passed)) {
		w->has_unprobed_loop |= loops;
		may_miss_returns(w, "the kernel cannot probe one of its tail calls");
		return;
	}
	mark(w, address, loops ? PROBE_LOOP : PROBE_TAIL_CALL);
	w->has_probed_branch |= passed != 0;
	if (passed)
		mark(w, passed, PROBE_NOT_TAKEN);
}

static void add_jump(struct code_walk *w, uint64_t address, const struct instruction *in)
{
	w->out_of_memory |= !array_push(&w->pending, in->target);
	if (in->flow == FLOW_JUMP && in->probing == PROBING_WORKS)
		w->out_of_memory |= !array_push(&w->jumps, address);
	else
		mark(w, in->target, MARK_SLIPPED_INTO);
}

/*
 * A table's entry is added to a base; a pointer to a function is used as it is. On x86 that base is
 * the table. arm64's tables are not read, since their short entries stay within a whole function.
 */
static void add_computed_jump(struct code_walk *w, struct code_piece *piece,
			      const struct instruction *in)
{
	bool is_sum = in->reg && w->previous.flow == FLOW_NEXT && in->reg == w->previous.reg;
	uint64_t table = w->held[w->previous.addend];
	piece->has_computed_jump = true;
	if (is_sum && table)
		w->out_of_memory |= !array_push(&w->tables, table);
	else if (!is_sum || w->image->machine != EM_AARCH64 || piece->kind != PIECE_MAIN ||
		 piece->end == NO_END)
		may_miss_returns(w, COMPUTED_EXIT);
}

/* Nothing gives a table's length. It ends at an entry that is no code, or where an index must. */
static void check_table(struct code_walk *w, uint64_t table)
{
	uint64_t count = 0, target;
	while (marks_at(w, target = code_image_table_entry(w->image, table, count)) & MARK_FIRST)
		count++;
	if (!count || (is_code(w, target) && !map_find(&w->limits, count)))
		may_miss_returns(w, COMPUTED_EXIT);
}

static void note_values(struct code_walk *w, const struct instruction *in)
{
	if (in->written)
		w->held[in->written] = in->data;
	if (in->checks_limit && w->last_limit)
		w->out_of_memory |= !map_put(&w->limits, w->last_limit, 0);
	if (in->limit || in->flow != FLOW_NEXT)
		w->last_limit = in->limit;
	w->previous = *in;
}

static void note_flow(struct code_walk *w, struct code_piece *piece, uint64_t address,
		      const struct instruction *in)
{
	switch (in->flow) {
	case FLOW_BRANCH:
	case FLOW_JUMP:
		if (marks_at(w, in->target) & MARK_ENTRANCE)
			add_jump_to_entry(w, piece, address, in);
		else
			add_jump(w, address, in);
		break;
	case FLOW_CALL:
		/* A thunk calls a part of itself. With no known end, any later code may be that. */
		if (in->target > piece->start && in->target < piece->end)
			may_miss_returns(w, "it may return through a thunk");
		break;
	case FLOW_COMPUTED:
		add_computed_jump(w, piece, in);
		break;
	case FLOW_TAIL_CALL:
		may_miss_returns(w, "it ends in a tail call to a library or through a pointer");
		break;
	case FLOW_RETURN:
		piece->has_shared_return = piece->kind == PIECE_SHARED;
		if (in->probing != PROBING_WORKS)
			may_miss_returns(w, "the kernel cannot probe its return instruction");
		else
			mark(w, address,
			     piece->kind == PIECE_SHARED ? PROBE_SHARED_RETURN : PROBE_RETURN);
		break;
	default:
		break;
	}
}

static bool runs_on(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH;
}

/* Walks straight on, until the code ends or has been seen. */
static void walk_run(struct code_walk *w, uint64_t address)
{
	struct code_piece *piece = marks_at(w, address) & MARK_FIRST ? NULL : piece_at(w, address);
	bool after_call = false; /* which may never return, so that anything can follow it */

	while (piece && !(marks_at(w, address) & MARK_FIRST)) {
		struct instruction in = decode(w, address);
		if (in.flow == FLOW_UNKNOWN || w->marks.count > MAX_MARKED_BYTES) {
			w->distrust = "not all of its code could be decoded";
			return;
		}
		for (unsigned i = 0; i < in.length; i++)
			mark(w, address + i, i ? MARK_INSIDE : MARK_FIRST);
		if (is_code(w, in.data))
			mark(w, in.data, MARK_DATA);
		w->has_exclusive |= in.exclusive;
		note_flow(w, piece, address, &in);
		note_values(w, &in);
		if (!runs_on(in.flow))
			return;

		after_call = in.flow == FLOW_CALL || (after_call && in.padding);
		address += in.length;
		bool leaves = !holds(piece, address) || (marks_at(w, address) & MARK_PIECE);
		if (after_call && (leaves || (marks_at(w, address) & MARK_DATA)))
			return;
		if (!leaves)
			continue;
		if (marks_at(w, address) & MARK_ENTRANCE)
			may_miss_returns(w, "it runs on into another of its entries");
		mark(w, address, MARK_SLIPPED_INTO);
		piece = piece_at(w, address);
	}
}

static void walk_from(struct code_walk *w, uint64_t address)
{
	walk_run(w, address);
	while (w->pending.count)
		walk_run(w, w->pending.items[--w->pending.count]);
}

/*
 * Two kinds of code have no jump that leads to them: the cases of a jump table, and handlers of
 * exceptions. A handler calls a function or joins other code before it can return.
 */
static bool looks_like_code(const struct code_walk *w, const struct code_piece *piece,
			    uint64_t address, bool may_be_case)
{
	for (unsigned i = 0; i < MAX_TRIAL_INSTRUCTIONS; i++) {
		struct instruction in = decode(w, address);
		if (in.flow == FLOW_UNKNOWN || address + in.length > piece->end ||
		    (in.target && !is_code(w, in.target)))
			return false;
		for (unsigned byte = 0; byte < in.length; byte++)
			if (marks_at(w, address + byte) & (MARK_CODE | MARK_DATA))
				return false;
		if (in.flow == FLOW_CALL && in.target)
			return true;
		if (!runs_on(in.flow) && in.flow != FLOW_JUMP)
			return may_be_case;

		address = in.flow == FLOW_JUMP ? in.target : address + in.length;
		if (!holds(piece, address) || (marks_at(w, address) & MARK_FIRST))
			return may_be_case || in.flow == FLOW_JUMP;
	}
	return may_be_case;
}

static void walk_gaps(struct code_walk *w, size_t index, bool owner_has_computed_jump)
{
	const struct code_piece bounds = w->pieces.items[index];
	bool in_data = false;
	for (uint64_t at = bounds.start;
	     bounds.end != NO_END && at < bounds.end && is_code(w, at);) {
		bool seen = marks_at(w, at) & MARK_CODE;
		in_data &= !seen;
		if (seen || in_data) {
			at++;
			continue;
		}

		struct instruction in = decode(w, at);
		bool may_be_case = w->pieces.items[index].has_computed_jump ||
				   (bounds.kind == PIECE_COLD && owner_has_computed_jump);
		if (in.padding && !(marks_at(w, at) & MARK_DATA)) {
			at += in.length;
			continue;
		}
		if (looks_like_code(w, &bounds, at, may_be_case))
			walk_from(w, at);
		in_data = !(marks_at(w, at) & MARK_CODE);
		if (in_data && in.flow != FLOW_TRAP &&
		    (may_be_case || !(marks_at(w, at) & MARK_DATA)))
			may_miss_returns(w, "a part of it cannot be told from data");
	}
}

static int add_entries(struct code_walk *w, const struct code_places *places,
		       enum sites_purpose purpose, struct error *err)
{
	/* A return probe must see the return address before the function has signed it. */
	enum probing worst = purpose == SITES_FOR_RETURN_PROBES ? PROBING_VARIES : PROBING_WORKS;

	for (size_t i = 0; i < places->entries.count; i++) {
		const struct code_place *place = &places->entries.items[i];
		uint64_t entry = first_probeable(w, place->address, worst, MARK_ENTRANCE);
		add_piece(w, place->address, place->size, PIECE_MAIN);
		if (!entry || (place->size && entry - place->address >= place->size))
			return error_set(err, ENOTSUP,
					 "the kernel cannot probe the first instruction of %s; "
					 "probe a function that calls it",
					 place->name);
		mark(w, entry, PROBE_ENTRY);
		w->out->entry_moved |= entry != place->address;
	}
	for (size_t i = 0; i < places->cold.count; i++)
		add_piece(w, places->cold.items[i].address, places->cold.items[i].size, PIECE_COLD);
	return 0;
}

/*
 * After a call has been left by an exception, its caller may call the very function that it would
 * have jumped to. Probes on the jump and on its target tell that from the tail call.
 */
static void add_tail_calls(struct code_walk *w)
{
	for (size_t i = 0; i < w->jumps.count; i++) {
		uint64_t target = decode(w, w->jumps.items[i]).target;
		unsigned marks = marks_at(w, target) & (MARK_PIECE | MARK_SLIPPED_INTO);
		const struct code_piece *piece = marks == MARK_PIECE ? piece_at(w, target) : NULL;
		if (!piece || !piece->has_shared_return ||
		    decode(w, target).probing != PROBING_WORKS)
			continue;
		mark(w, w->jumps.items[i], PROBE_TAIL_CALL);
		mark(w, target, PROBE_SHARED_ENTRY);
	}
}

static void walk_all(struct code_walk *w, const struct code_places *places)
{
	bool has_computed_jump = false;
	for (size_t i = 0; i < places->entries.count; i++)
		walk_from(w, places->entries.items[i].address);
	for (size_t i = 0; i < w->pieces.count; i++) {
		walk_gaps(w, i, has_computed_jump);
		has_computed_jump |= w->pieces.items[i].has_computed_jump;
	}
	add_tail_calls(w);
	for (size_t i = 0; i < w->tables.count; i++)
		check_table(w, w->tables.items[i]);

	size_t returns = 0;
	for (size_t i = 0; i < w->marks.capacity; i++) {
		uint64_t marks = w->marks.slots[i].used ? w->marks.slots[i].value : 0;
		if (((marks & MARK_DATA) && (marks & MARK_CODE) && !(marks & MARK_PIECE)) ||
		    ((marks & MARK_ROLES) && (marks & MARK_INSIDE)))
			w->distrust = "its instructions cannot be told from data";
		if ((marks & ANY_RETURN) && ++returns > MAX_RETURNS)
			w->distrust = "it has too many return instructions";
		w->has_unprobed_loop |= (marks & MARK_INSIDE) && (marks & ROLES_TO_COUNT);
	}
}

/* C code in a Go program has unwind tables; Go's own has none. */
static int consider_go(struct code_walk *w, const struct code_place *place, struct error *err)
{
	const struct code_image *image = w->image;
	uint64_t start, end;
	if (image->go_version == NOT_GO || code_image_bounds(image, place->address, &start, &end))
		return 0;
	if (w->out->undecoded)
		return error_set(err, ENOTSUP,
				 "this gatord cannot decode the code of %s, so it would count a "
				 "call again whenever Go's stack grows",
				 place->name);

	w->out->in_goroutines =
		image->machine == EM_AARCH64 ||
		(image->machine == EM_X86_64 && image->go_version == GO_SINCE_1_18 &&
		 !text_ends_with(place->name, ".abi0"));
	if (!w->out->in_goroutines)
		w->distrust = "Go moves its stack, and no register holds the goroutine";
	return 0;
}

static int by_offset(const void *a, const void *b)
{
	uint64_t left = ((const struct site *)a)->offset, right = ((const struct site *)b)->offset;
	return (left > right) - (left < right);
}

static void collect(struct code_walk *w, unsigned wanted)
{
	struct sites *out = w->out;
	for (size_t i = 0; i < w->marks.capacity; i++) {
		const struct map_slot *slot = &w->marks.slots[i];
		unsigned roles = slot->used ? (unsigned)slot->value & wanted : 0;
		size_t length;
		const uint8_t *bytes = roles ? code_image_at(w->image, slot->key, &length) : NULL;
		if (!bytes)
			continue;
		out->roles |= roles;
		w->out_of_memory |= !array_push(
			&out->all,
			(struct site){ (uint64_t)(bytes - w->image->file.bytes), roles });
	}
	if (out->all.count)
		qsort(out->all.items, out->all.count, sizeof(*out->all.items), by_offset);
}

static int find(struct code_walk *w, const struct code_places *places, enum sites_purpose purpose,
		struct error *err)
{
	struct sites *out = w->out;
	const struct code_place *first = &places->entries.items[0];
	int rc = add_entries(w, places, purpose, err);
	if (rc < 0)
		return rc;

	out->undecoded = decode(w, first->address).flow == FLOW_UNKNOWN;
	walk_all(w, places);
	if (w->skips_repeat)
		w->distrust = "it begins with a rep instruction, whose time no probe can take in";
	if (purpose == SITES_FOR_RETURN_PROBES && w->skips_repeat)
		return error_set(
			err, ENOTSUP,
			"%s cannot be timed: %s; count it, or time a function that calls it",
			first->name, w->distrust);
	if (purpose == SITES_FOR_RETURN_PROBES) {
		collect(w, PROBE_ENTRY);
		return 0;
	}

	rc = consider_go(w, first, err);
	if (rc < 0)
		return rc;
	if (w->has_unprobed_loop || (w->has_probed_branch && w->has_exclusive))
		return error_set(err, ENOTSUP,
				 "%s loops back to its first instruction in a way that the kernel "
				 "cannot probe, so each round would count as a call; probe a "
				 "function that calls it",
				 first->name);

	if (out->undecoded)
		w->distrust = "this gatord was built without Zydis, or cannot decode this "
			      "instruction set";
	if (w->distrust)
		out->untimed_cause = w->distrust;
	bool timed = purpose == SITES_TO_TIME && !w->distrust;
	collect(w, timed ? MARK_ROLES : ROLES_TO_COUNT);
	return 0;
}

static int end_walk(struct code_walk *w, int rc, struct error *err)
{
	free(w->pieces.items);
	free(w->pending.items);
	free(w->jumps.items);
	free(w->tables.items);
	map_free(&w->limits);
	map_free(&w->marks);
	return w->out_of_memory ? error_no_memory(err) : rc;
}

int sites_find(struct sites *out, const struct code_image *image, const struct code_places *places,
	       enum sites_purpose purpose, struct error *err)
{
	struct code_walk w = { .image = image,
			       .out = out,
			       .follows_tail_calls = purpose == SITES_TO_TIME };
	*out = (struct sites){ 0 };
	return end_walk(&w, find(&w, places, purpose, err), err);
}

/* Marks, in `watch`, the calls and jumps that always lead from the callers' code to an address. */
static int mark_passes(struct code_walk *watch, const struct code_places *callers, uint64_t to,
		       struct error *err)
{
	struct sites unused = { 0 };
	struct code_walk w = { .image = watch->image, .out = &unused };
	if (add_entries(&w, callers, SITES_TO_COUNT, NULL) == 0)
		walk_all(&w, callers);

	for (size_t i = 0; !w.distrust && i < w.marks.capacity; i++) {
		const struct map_slot *slot = &w.marks.slots[i];
		if (!slot->used || (slot->value & MARK_CODE) != MARK_FIRST)
			continue;
		struct instruction in = decode(&w, slot->key);
		if ((in.flow == FLOW_CALL || in.flow == FLOW_JUMP || in.flow == FLOW_TAIL_CALL) &&
		    in.probing == PROBING_WORKS &&
		    (in.target == to ||
		     branch_leads_to(&w.image->file, &callers->slots, slot->key, to)))
			mark(watch, slot->key, WATCH_PASS);
	}
	return end_walk(&w, 0, err);
}

static int mark_left_out(struct code_walk *w, const struct code_places *places,
			 struct left_out_place left, struct error *err)
{
	uint64_t entry = first_probeable(w, left.place.address, PROBING_WORKS, 0);
	if (!entry || left.place.thumb ||
	    (left.place.size && entry - left.place.address >= left.place.size))
		return error_set(err, ENOTSUP,
				 "the kernel cannot probe the first instruction of %s",
				 left.place.name);
	mark(w, entry, WATCH_ENTRY);
	if (left.place.indirect)
		return 0;
	if (!left.passes_to)
		return mark_passes(w, places, left.place.address, err);

	struct code_places alone = { .entries = { .items = &left.place, .count = 1 },
				     .slots = places->slots };
	return mark_passes(w, &alone, left.passes_to, err);
}

int sites_find_watched(struct sites *out, const struct code_image *image,
		       const struct code_places *places, struct error *err)
{
	struct code_walk w = { .image = image, .out = out };
	int rc = 0;
	*out = (struct sites){ 0 };

	for (size_t i = 0; rc == 0 && i < places->left_out.count; i++)
		rc = mark_left_out(&w, places, places->left_out.items[i], err);
	collect(&w, MARK_ROLES);
	return end_walk(&w, rc, err);
}
