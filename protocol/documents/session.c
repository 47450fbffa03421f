#include "protocol/documents/session.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "support/array.h"
#include "support/text.h"
#include "support/xml/writer.h"

#define NEWEST_VERSION 2

/* In the order of their enums. `medium` is the published protocol's word for `normal`. */
static const char *const buffer_modes[] = {
	"streaming", "small", "normal", "large", "medium", NULL
};
static const char *const rates[] = { "", "none", "low", "normal", "high", NULL };
static const char *const collectors[] = { "", "auto", "perf", "ftrace", "bpf", NULL };

static const struct {
	const char *name;
	size_t offset;
} flags[] = {
	{ "call_stack_unwinding", offsetof(struct session, call_stack_unwinding) },
	{ "use_efficient_ftrace", offsetof(struct session, use_efficient_ftrace) },
	{ "stop_gator", offsetof(struct session, stop_gator) },
	{ "exclude_kernel_events", offsetof(struct session, exclude_kernel_events) },
	{ "off_cpu_profiling", offsetof(struct session, off_cpu_profiling) },
	{ "gpu_timeline", offsetof(struct session, gpu_timeline) },
	{ "scheduler_trace", offsetof(struct session, scheduler_trace) },
	{ "annotations", offsetof(struct session, annotations) },
	{ "markers", offsetof(struct session, markers) },
	{ "wakeups", offsetof(struct session, wakeups) },
	{ "cheap_markers", offsetof(struct session, cheap_markers) },
	{ "compact_perf", offsetof(struct session, compact_perf) },
};

static int read_flags(struct session *s, const struct xml_element *root, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		const char *text = xml_get_trimmed(root, flags[i].name, &s->arena);
		if (!text || strcasecmp(text, "auto") == 0)
			continue;

		bool value = false;
		int rc = xml_get_bool(root, flags[i].name, &value, err);
		if (rc < 0)
			return rc;
		enum session_flag flag = value ? SESSION_YES : SESSION_NO;
		memcpy((char *)s + flags[i].offset, &flag, sizeof(flag));
	}
	int rc = xml_get_bool(root, "bin_levels", &s->bin_levels, err);
	return rc < 0 ? rc : xml_get_bool(root, "pids_await_exec", &s->pids_await_exec, err);
}

static int read_words(struct session *s, const struct xml_element *root, struct error *err)
{
	unsigned mode = 0;
	unsigned rate = 0;
	unsigned collector = 0;
	int rc = xml_get_word(root, "buffer_mode", buffer_modes, &mode, err);
	if (rc == 0)
		rc = xml_get_word(root, "sample_rate", rates, &rate, err);
	if (rc == 0)
		rc = xml_get_word(root, "collector", collectors, &collector, err);
	s->buffer_mode =
		mode > SESSION_BUFFER_LARGE ? SESSION_BUFFER_NORMAL : (enum session_buffer)mode;
	s->sample_rate = (enum session_rate)rate;
	s->collector = (enum session_collector)collector;
	return rc;
}

static int read_numbers(struct session *s, const struct xml_element *root, struct error *err)
{
	uint64_t version = 1;
	int rc = xml_get_u64(root, "version", UINT32_MAX, &version, err);
	if (rc == 0 && (version < 1 || version > NEWEST_VERSION))
		return xml_error(err, root,
				 "session version %" PRIu64 " is not supported; use 1 or 2",
				 version);
	if (rc == 0)
		rc = xml_get_u64(root, "duration", UINT32_MAX, &s->duration_s, err);
	if (rc == 0)
		rc = xml_get_u64(root, "live_rate", UINT32_MAX, &s->live_rate_ms, err);
	if (rc == 0)
		rc = xml_get_u64(root, "resolution_ns", INT64_MAX, &s->resolution_ns, err);
	s->has_resolution = xml_get_trimmed(root, "resolution_ns", &s->arena) != NULL;
	return rc;
}

static int read_pids(struct session *s, const struct xml_element *root, struct error *err)
{
	const char *list = xml_get_trimmed(root, "pids", &s->arena);
	if (!list)
		return 0;
	pid_t *pids = arena_alloc(&s->arena, strlen(list) / 2 + 1, sizeof(*pids));
	if (!pids)
		return error_no_memory(err);

	s->pids = pids;
	for (const char *at = list;; at++) {
		size_t length = strcspn(at, ",");
		uint64_t pid;
		if (!text_to_u64(arena_copy_part(&s->arena, at, length), &pid) || !pid ||
		    pid > INT32_MAX)
			return xml_error(err, root,
					 "pids=\"%s\" must be a comma list of process ids", list);
		pids[s->pid_count++] = (pid_t)pid;
		at += length;
		if (!*at)
			return 0;
	}
}

/* The reverse of write_command(). */
static int read_argument(char **out, const struct xml_element *e, struct arena *arena,
			 struct error *err)
{
	char *word = *out = arena_alloc(arena, strlen(e->text) + 1, 1);
	if (!word)
		return error_no_memory(err);
	for (const char *at = e->text; *at; at++, word++) {
		*word = *at;
		if (*at != '%')
			continue;
		bool is_hex = isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
		*word = (char)(is_hex ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : 0);
		if (!*word)
			return xml_error(err, e, "%s",
					 "in <argument>, a % starts a byte from %01 to %FF");
		at += 2;
	}
	return 0;
}

static int read_command(struct session *s, const struct xml_element *root, struct error *err)
{
	size_t count = xml_count(root, "argument");
	if (!count)
		return 0;
	char **words = arena_alloc(&s->arena, count + 1, sizeof(*words));
	if (!words)
		return error_no_memory(err);

	s->command = words;
	xml_for_each(e, root, "argument") {
		int rc = read_argument(&words[s->command_count++], e, &s->arena, err);
		if (rc < 0)
			return rc;
	}
	return xml_get_bool(root, "only_command", &s->only_command, err);
}

static void read_texts(struct session *s, const struct xml_element *root)
{
	s->capture_command = xml_get_trimmed(root, "capture_command", &s->arena);
	s->capture_working_dir = xml_get_trimmed(root, "capture_working_dir", &s->arena);
	s->capture_user = xml_get_trimmed(root, "capture_user", &s->arena);

	const char **images = arena_alloc(&s->arena, xml_count(root, "image"), sizeof(*images));
	if (!images)
		return;
	s->images = images;
	xml_for_each(image, root, "image") {
		const char *path = xml_get_trimmed(image, "path", &s->arena);
		if (path)
			images[s->image_count++] = path;
	}
}

int session_read(struct session *s, const char *name, const void *bytes, size_t length,
		 struct error *err)
{
	*s = (struct session){ 0 };
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &s->arena, "session", name, bytes, length, err);
	if (rc == 0) {
		s->warning = root->warning;
		rc = read_numbers(s, root, err);
	}
	if (rc == 0)
		rc = read_words(s, root, err);
	if (rc == 0)
		rc = read_flags(s, root, err);
	if (rc == 0)
		rc = read_pids(s, root, err);
	if (rc == 0)
		rc = read_command(s, root, err);
	if (rc == 0)
		read_texts(s, root);
	return rc == 0 && s->arena.failed ? error_no_memory(err) : rc;
}

static void write_extensions(const struct session *s, struct xml_writer *w)
{
	if (s->has_resolution)
		xml_putf(w, "resolution_ns", "%" PRIu64, s->resolution_ns);
	if (s->bin_levels)
		xml_put_bool(w, "bin_levels", true);
	if (s->collector != SESSION_COLLECTOR_UNSET)
		xml_put(w, "collector", collectors[s->collector]);
	if (s->pids_await_exec)
		xml_put_bool(w, "pids_await_exec", true);

	struct buffer pids = { 0 };
	for (size_t i = 0; i < s->pid_count; i++)
		buffer_printf(&pids, "%s%d", i ? "," : "", (int)s->pids[i]);
	if (s->pid_count)
		xml_put(w, "pids", buffer_text(&pids));
	w->out->failed |= pids.failed;
	buffer_free(&pids);
}

/* XML cannot hold every byte, and its readers change white space. */
static void write_command(const struct session *s, struct xml_writer *w)
{
	struct buffer text = { 0 };
	if (s->only_command)
		xml_put_bool(w, "only_command", true);
	for (char *const *word = s->command; word && *word; word++) {
		buffer_clear(&text);
		for (const unsigned char *c = (const unsigned char *)*word; *c; c++)
			buffer_printf(&text, *c > ' ' && *c < 0x7f && *c != '%' ? "%c" : "%%%02X",
				      *c);
		xml_open(w, "argument");
		xml_put_text(w, buffer_text(&text));
		xml_close(w, "argument");
		w->out->failed |= text.failed;
	}
	buffer_free(&text);
}

void session_write(const struct session *s, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "session");
	xml_put(&w, "version", "1");
	xml_put(&w, "buffer_mode", buffer_modes[s->buffer_mode]);
	if (s->sample_rate != SESSION_RATE_UNSET)
		xml_put(&w, "sample_rate", rates[s->sample_rate]);
	xml_putf(&w, "duration", "%" PRIu64, s->duration_s);
	xml_putf(&w, "live_rate", "%" PRIu64, s->live_rate_ms);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		enum session_flag flag;
		memcpy(&flag, (const char *)s + flags[i].offset, sizeof(flag));
		if (flag != SESSION_UNSET)
			xml_put_bool(&w, flags[i].name, flag == SESSION_YES);
	}
	xml_put(&w, "capture_command", s->capture_command);
	xml_put(&w, "capture_working_dir", s->capture_working_dir);
	xml_put(&w, "capture_user", s->capture_user);
	write_extensions(s, &w);
	write_command(s, &w);
	for (size_t i = 0; i < s->image_count; i++) {
		xml_open(&w, "image");
		xml_put(&w, "path", s->images[i]);
		xml_close(&w, "image");
	}
	xml_close(&w, "session");
}

void session_free(struct session *s)
{
	arena_free(&s->arena);
	*s = (struct session){ 0 };
}

unsigned session_rate_hz(enum session_rate rate)
{
	static const unsigned hz[] = {
		[SESSION_RATE_LOW] = 101, [SESSION_RATE_NORMAL] = 1009, [SESSION_RATE_HIGH] = 10007
	};
	return hz[rate];
}

uint64_t session_buffer_bytes(enum session_buffer mode)
{
	static const uint64_t mebibytes[] = { [SESSION_BUFFER_SMALL] = 16,
					      [SESSION_BUFFER_NORMAL] = 64,
					      [SESSION_BUFFER_LARGE] = 256 };
	return mebibytes[mode] << 20;
}
