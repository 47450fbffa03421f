#include "protocol/documents/typed_request.h"

#include <string.h>

#include "protocol/documents/typed_tree.h"
#include "support/text.h"

/* A byte of the host's may take three in UTF-8. */
#define LIMIT_BODY_BYTES (4 * (size_t)WIRE_MAX_COMMAND_BYTES)

#define SESSION_NAME "session XML"
#define CONFIGURATION_NAME "configuration XML"
#define DEFINITIONS_NAME "definitions"

enum member_kind {
	MEMBER_NUMBER, /* unsigned, a bool or an enum, from 0 to max */
	MEMBER_CHARS,  /* an array that holds a string */
	MEMBER_TEXT,   /* a pointer to a string that is not empty, or NULL */
};

/* A member that has no row does not reach the worker. */
struct typed_member {
	enum member_kind kind;
	size_t offset;
	size_t size;
	uint64_t max;
};

/* clang-format off */
#define MEMBER(type, kind, name, max) \
	{ MEMBER_##kind, offsetof(struct type, name), sizeof(((struct type *)0)->name), max }
#define SESSION_FLAG(name) MEMBER(session, NUMBER, name, SESSION_YES)
/* clang-format on */

static const struct typed_member request_members[] = {
	MEMBER(request, NUMBER, type, REQUEST_TYPE_COUNT - 1),
	MEMBER(request, NUMBER, plain, true),
	MEMBER(request, CHARS, pattern, 0),
	MEMBER(request, NUMBER, names_only, true),
	MEMBER(request, NUMBER, last_ns, INT64_MAX),
	MEMBER(request, CHARS, snapshot, 0),
	MEMBER(request, CHARS, file, 0),
	MEMBER(request, NUMBER, offset, INT64_MAX),
};

/* A host's images are paths on the host, and stay behind. */
static const struct typed_member session_members[] = {
	MEMBER(session, NUMBER, buffer_mode, SESSION_BUFFER_LARGE),
	MEMBER(session, NUMBER, sample_rate, SESSION_RATE_HIGH),
	SESSION_FLAG(call_stack_unwinding),
	SESSION_FLAG(use_efficient_ftrace),
	SESSION_FLAG(stop_gator),
	SESSION_FLAG(exclude_kernel_events),
	SESSION_FLAG(off_cpu_profiling),
	SESSION_FLAG(gpu_timeline),
	MEMBER(session, NUMBER, duration_s, UINT32_MAX),
	MEMBER(session, NUMBER, live_rate_ms, UINT32_MAX),
	MEMBER(session, TEXT, capture_command, 0),
	MEMBER(session, TEXT, capture_working_dir, 0),
	MEMBER(session, TEXT, capture_user, 0),
	MEMBER(session, NUMBER, has_resolution, true),
	MEMBER(session, NUMBER, resolution_ns, INT64_MAX),
	MEMBER(session, NUMBER, bin_levels, true),
	SESSION_FLAG(scheduler_trace),
	SESSION_FLAG(annotations),
	SESSION_FLAG(markers),
	SESSION_FLAG(cheap_markers),
	SESSION_FLAG(wakeups),
	SESSION_FLAG(compact_perf),
	MEMBER(session, NUMBER, collector, SESSION_COLLECTOR_BPF),
	MEMBER(session, NUMBER, pids_await_exec, true),
	MEMBER(session, NUMBER, only_command, true),
};

/* Each starts at the union's first byte, whatever the byte order. */
union member_number {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
};

static uint64_t load_number(const void *at, size_t size)
{
	union member_number n = { .u64 = 0 };
	memcpy(&n, at, size);
	return size == 1 ? n.u8 : size == 2 ? n.u16 : size == 4 ? n.u32 : n.u64;
}

static void store_number(void *at, size_t size, uint64_t value)
{
	union member_number n = { .u64 = value };
	if (size == 1)
		n.u8 = (uint8_t)value;
	else if (size == 2)
		n.u16 = (uint16_t)value;
	else if (size == 4)
		n.u32 = (uint32_t)value;
	memcpy(at, &n, size);
}

static void pack_members(struct buffer *out, const void *from, const struct typed_member *members,
			 size_t count)
{
	for (const struct typed_member *m = members; m < members + count; m++) {
		const char *at = (const char *)from + m->offset;
		const char *text = at;
		if (m->kind == MEMBER_TEXT)
			memcpy(&text, at, sizeof(text));
		if (m->kind == MEMBER_NUMBER)
			pack_u64(out, load_number(at, m->size));
		else
			pack_cstring(out, text ? text : "");
	}
}

static uint64_t unpack_number(struct cursor *in, uint64_t max)
{
	uint64_t value = unpack_u64(in);
	if (value > max)
		cursor_fail(in);
	return in->failed ? 0 : value;
}

static void unpack_members(struct cursor *in, void *to, const struct typed_member *members,
			   size_t count, struct arena *arena)
{
	for (const struct typed_member *m = members; m < members + count; m++) {
		char *at = (char *)to + m->offset;
		if (m->kind == MEMBER_NUMBER) {
			store_number(at, m->size, unpack_number(in, m->max));
		} else if (m->kind == MEMBER_CHARS) {
			text_format(at, m->size, "%s",
				    typed_tree_unpack_text(in, arena, m->size - 1));
		} else {
			const char *text = typed_tree_unpack_text(in, arena, XML_LIMIT_VALUE_BYTES);
			if (*text)
				memcpy(at, &text, sizeof(text));
		}
	}
}

static enum holder_message pack_text(struct buffer *out, enum holder_message type, const char *text)
{
	buffer_add_text(out, text);
	return type;
}

static enum holder_message pack_request(struct buffer *out, const struct message *command)
{
	struct request request;
	struct error err;
	if (request_read(&request, command->body, command->length, &err) < 0)
		return pack_text(out, HOLDER_DECLINED, err.text);
	pack_members(out, &request, request_members, ARRAY_SIZE(request_members));
	return HOLDER_REQUEST;
}

static enum holder_message pack_session(struct buffer *out, const struct message *command)
{
	struct session session;
	struct error err;
	int rc = session_read(&session, SESSION_NAME, command->body, command->length, &err);
	if (rc == 0) {
		pack_members(out, &session, session_members, ARRAY_SIZE(session_members));
		pack_u64(out, session.pid_count);
		for (size_t i = 0; i < session.pid_count; i++)
			pack_i32(out, session.pids[i]);
		pack_u64(out, session.command_count);
		for (size_t i = 0; i < session.command_count; i++)
			pack_cstring(out, session.command[i]);
	}
	session_free(&session);
	return rc < 0 ? pack_text(out, HOLDER_FAULT, err.text) : HOLDER_SESSION;
}

/* Its words may hold any bytes. Each takes at least one of the message, which bounds their number.
 */
static void unpack_command(struct cursor *in, struct session *s)
{
	size_t count = (size_t)unpack_number(in, cursor_left(in));
	char **words = count ? arena_alloc(&s->arena, count + 1, sizeof(*words)) : NULL;
	for (s->command = words; words && s->command_count < count; s->command_count++) {
		const char *word = unpack_cstring(in);
		words[s->command_count] = (char *)arena_copy(&s->arena, word ? word : "");
	}
}

static void unpack_session(struct cursor *in, struct session *s)
{
	unpack_members(in, s, session_members, ARRAY_SIZE(session_members), &s->arena);
	size_t count = (size_t)unpack_number(in, XML_LIMIT_VALUE_BYTES / 2);
	pid_t *pids = count ? arena_alloc(&s->arena, count, sizeof(*pids)) : NULL;
	for (s->pids = pids; pids && s->pid_count < count; s->pid_count++)
		if (!(pids[s->pid_count] = (pid_t)unpack_number(in, INT32_MAX)))
			cursor_fail(in);
	unpack_command(in, s);
}

/* A configuration is stored and returned with what we do not know of it, so it stays a tree. */
static enum holder_message pack_configuration(struct buffer *out, const struct message *command)
{
	struct configuration c;
	struct error err;
	int rc = configuration_read(&c, CONFIGURATION_NAME, command->body, command->length, &err);
	if (rc == 0)
		typed_tree_pack(out, c.root);
	configuration_free(&c);
	return rc < 0 ? pack_text(out, HOLDER_DECLINED, err.text) : HOLDER_CONFIGURATION;
}

static int unpack_configuration(struct cursor *in, struct configuration *c, struct error *err)
{
	c->root = typed_tree_unpack(in, &c->arena, CONFIGURATION_NAME);
	if (!c->root || c->root->next || !text_equal(c->root->name, "configurations"))
		cursor_fail(in);
	return in->failed ? 0 : configuration_read_root(c, err);
}

static enum holder_message pack_definitions(struct buffer *out, const struct message *command)
{
	struct typed_definitions d = { 0 };
	struct error err;
	int rc = xml_parse(&d.roots, &d.arena, DEFINITIONS_NAME, command->body, command->length,
			   &err);
	if (rc == 0)
		typed_tree_pack(out, d.roots);
	arena_free(&d.arena);
	return rc < 0 ? pack_text(out, HOLDER_DECLINED, err.text) : HOLDER_DEFINITIONS;
}

static enum holder_message pack_delivery(struct buffer *out, const struct message *command)
{
	enum document_kind kind;
	struct error err;
	if (document_identify(&kind, command->body, command->length, &err) < 0)
		return pack_text(out, HOLDER_DECLINED, err.text);

	switch (kind) {
	case DOCUMENT_SESSION:
		return pack_session(out, command);
	case DOCUMENT_CONFIGURATION:
		return pack_configuration(out, command);
	case DOCUMENT_EVENTS:
		return pack_definitions(out, command);
	default:
		return pack_text(out, HOLDER_DECLINED, UNKNOWN_DOCUMENT);
	}
}

enum holder_message typed_request_pack(struct buffer *out, const struct message *command,
				       bool capturing)
{
	if (!capturing && command->code == COMMAND_REQUEST_XML)
		return pack_request(out, command);
	if (!capturing && command->code == COMMAND_DELIVER_XML)
		return pack_delivery(out, command);
	buffer_add_byte(out, command->code);
	return HOLDER_COMMAND;
}

static int unpack_body(struct typed_request *r, struct cursor *in, struct error *err)
{
	size_t length = cursor_left(in);
	switch (r->type) {
	case HOLDER_GREETING:
		r->extension = (unsigned)unpack_number(in, WIRE_EXTENSION_VERSION);
		return 0;
	case HOLDER_COMMAND:
		r->command = length ? *in->next : 0;
		unpack_raw(in, 1);
		return 0;
	case HOLDER_REQUEST:
		unpack_members(in, &r->request, request_members, ARRAY_SIZE(request_members),
			       &r->definitions.arena);
		return 0;
	case HOLDER_SESSION:
		unpack_session(in, &r->session);
		return 0;
	case HOLDER_CONFIGURATION:
		return unpack_configuration(in, &r->configuration, err);
	case HOLDER_DEFINITIONS:
		r->definitions.roots =
			typed_tree_unpack(in, &r->definitions.arena, DEFINITIONS_NAME);
		return 0;
	case HOLDER_DECLINED:
	case HOLDER_FAULT:
		error_format(&r->text, 0, "%.*s", (int)length,
			     length ? (const char *)unpack_raw(in, length) : "");
		return 0;
	default:
		cursor_fail(in);
		return 0;
	}
}

static int malformed(struct error *err, uint32_t type)
{
	return error_set(
		err, EBADMSG,
		"the process that holds the connection sent a malformed request of type %u", type);
}

int typed_request_unpack(struct typed_request *r, struct buffer *parts, uint32_t type,
			 const void *body, size_t length, struct error *err)
{
	if (type > HOLDER_FAULT || parts->length + length > LIMIT_BODY_BYTES)
		return malformed(err, type);
	buffer_add(parts, body, length);
	if (parts->failed)
		return error_no_memory(err);
	if (type == HOLDER_PART)
		return 0;

	*r = (struct typed_request){ .type = (enum holder_message)type };
	struct cursor in = cursor_over(parts->data, parts->length);
	int rc = unpack_body(r, &in, err);
	if (r->session.arena.failed || r->configuration.arena.failed || r->definitions.arena.failed)
		rc = error_no_memory(err);
	else if (rc == 0 && (in.failed || cursor_left(&in)))
		rc = malformed(err, type);
	buffer_clear(parts);
	if (rc < 0)
		typed_request_free(r);
	return rc < 0 ? rc : 1;
}

void typed_request_free(struct typed_request *r)
{
	session_free(&r->session);
	configuration_free(&r->configuration);
	arena_free(&r->definitions.arena);
	*r = (struct typed_request){ 0 };
}
