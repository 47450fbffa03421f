#include "daemon/config/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/config/flags.h"
#include "daemon/config/settings.h"
#include "protocol/wire.h"
#include "support/clock.h"
#include "support/text.h"

/* getopt_long() returns this plus a flag's index for its long form. */
#define LONG_FORM 256

#define USUAL_HISTORY_BYTES (64U << 20)
#define LEAST_HISTORY_BYTES (1U << 20)

static const struct snapshot_options usual_snapshots = {
	.after_ns = 2 * NS_PER_S,
	.rate_limit_ns = 10 * NS_PER_S,
	.cap_bytes = 256 << 20,
};

struct getopt_tables {
	char letters[2 * FLAG_COUNT_LIMIT + 3];
	struct option names[FLAG_COUNT_LIMIT + 2];
};

static void fill_tables(struct getopt_tables *t)
{
	/* Stop at the first stray word, and tell a missing value from an unknown flag. */
	*t = (struct getopt_tables){ .letters = "+:" };
	char *letter = t->letters + strlen(t->letters);
	struct option *name = t->names;

	for (size_t i = 0; i < flag_count; i++) {
		const struct flag *f = &flags[i];
		if (f->letter)
			*letter++ = f->letter;
		if (f->letter && f->value)
			*letter++ = ':';
		if (f->name)
			*name++ = (struct option){ f->name, f->value != NULL, NULL,
						   LONG_FORM + (int)i };
		/* It has always meant that, and would now be ambiguous. */
		if (f->letter == 'h')
			*name++ = (struct option){ "h", no_argument, NULL, LONG_FORM + (int)i };
	}
}

static const struct flag *find_flag(int code)
{
	if (code >= LONG_FORM)
		return &flags[code - LONG_FORM];
	for (size_t i = 0; code && i < flag_count; i++)
		if (flags[i].letter == code)
			return &flags[i];
	return NULL;
}

static int explain_unknown_name(const char *word, struct error *err)
{
	char name[64];
	text_format(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);

	size_t matches = 0;
	struct suggestion near = { .word = name };
	error_format(err, 0, "--%s is ambiguous; it may be", name);
	for (size_t i = 0; i < flag_count; i++) {
		if (!flags[i].name)
			continue;
		suggestion_offer(&near, flags[i].name);
		if (text_starts_with(flags[i].name, name))
			error_append(err, "%s --%s", matches++ ? " or" : "", flags[i].name);
	}
	if (!matches)
		error_format(err, 0, "unknown flag --%s", name);
	if (!matches && near.best[0])
		error_append(err, "; did you mean --%s?", near.best);
	return -EINVAL;
}

static int explain_mistake(int code, const char *word, struct error *err)
{
	const struct flag *f = find_flag(optopt);
	if (f)
		return error_set(err, EINVAL, "--%s %s", f->name,
				 code == ':' ? "needs a value" : "takes no value");
	if (optopt)
		return error_set(err, EINVAL, "unknown flag -%c", optopt);
	return explain_unknown_name(word, err);
}

static int read_flags(struct options *o, int argc, char *const *argv, struct error *err)
{
	struct getopt_tables tables;
	fill_tables(&tables);

	optind = 0;
	for (int word = 1;; word = optind) {
		int code = getopt_long(argc, argv, tables.letters, tables.names, NULL);
		if (code == -1)
			break;

		const struct flag *f = find_flag(code);
		if (!f)
			return explain_mistake(code, argv[word], err);
		if (f->letter == 'A') {
			if (optind == word || optind == argc)
				return error_set(err, EINVAL,
						 "--app needs a command, as the next word");
			o->command = argv + optind;
			return 0;
		}

		int rc = f->apply(o, f, optarg, err);
		if (rc < 0) {
			error_prefix(err, "--%s", f->name);
			return rc;
		}
	}
	return optind < argc ? error_set(err, EINVAL, "unexpected word \"%s\"", argv[optind]) : 0;
}

static enum run_mode choose_mode(const struct options *o)
{
	if (o->help)
		return MODE_HELP;
	if (o->version || o->build_details)
		return MODE_VERSION;
	if (o->print)
		return MODE_PRINT;
	if (o->check)
		return MODE_CHECK;
	if (o->probe_report)
		return MODE_PROBE_REPORT;
	if (o->output_path)
		return MODE_LOCAL;
	return o->stdio ? MODE_STDIO : MODE_SERVER;
}

static bool suits_history(uint64_t resolution_ns)
{
	return !resolution_ns || READING_PERIOD_NS % resolution_ns == 0 ||
	       (resolution_ns % READING_PERIOD_NS == 0 && NS_PER_S % resolution_ns == 0);
}

static int check_combination(const struct options *o, struct error *err)
{
	bool local = o->mode == MODE_LOCAL;
	bool serving = o->mode == MODE_SERVER || o->mode == MODE_STDIO;
	bool network = o->has_bind || o->allow.networks.count || o->metrics.port;
	bool listens = network || o->port != WIRE_DEFAULT_PORT;
	const struct snapshot_options *s = &o->snapshots;
	bool shapes_snapshots = s->after_ns != usual_snapshots.after_ns ||
				s->rate_limit_ns != usual_snapshots.rate_limit_ns ||
				s->cap_bytes != usual_snapshots.cap_bytes;
	bool aimless = !options_system_wide(o) && !options_name_a_process(o);

	const struct {
		bool broken;
		const char *text;
	} rules[] = {
		{ o->command && o->wait_process, "--app and --wait-process exclude each other" },
		{ o->command && o->allow_command, "--app and --allow-command exclude each other" },
		{ o->system_wide == SESSION_YES && o->inherit != SESSION_UNSET,
		  "--inherit is for one application, so not for --system-wide yes" },
		{ o->forward_raw && o->protocol == WIRE_PROTOCOL_PUBLISHED,
		  "--forward-raw needs protocol 950" },
		{ o->print && o->check, "--print and --check exclude each other" },
		{ local && (o->allow_command || o->allow_definitions || o->stdio),
		  "--allow-command, --allow-definitions and --stdio are for hosts, so not for "
		  "--output" },
		{ (local || o->mode == MODE_STDIO) && listens,
		  "--port, --bind, --allow and --metrics do not go with --output or --stdio" },
		{ (local || o->mode == MODE_STDIO) && o->allow_uids.count,
		  "--allow-uid is for the Unix socket, so not for --output or --stdio" },
		{ local && aimless && !o->session_path,
		  "a capture that is not system-wide needs --app, --pid, --wait-process or "
		  "--session-xml" },
		{ o->mode == MODE_SERVER && aimless && !o->allow_command,
		  "a daemon that is not system-wide needs --app, --pid, --wait-process or "
		  "--allow-command" },
		{ serving && o->session_path,
		  "--session-xml needs --output: a host sends its own" },
		{ serving && o->counters.counters.count && !o->metrics.port && !o->history_ns,
		  "--counters needs --output, --metrics or --history: a host chooses its own" },
		{ (local || o->mode == MODE_STDIO) && o->history_ns,
		  "--history is for a daemon that listens, so not for --output or --stdio" },
		{ !o->history_ns &&
			  (o->history_detail || o->history_memory_bytes != USUAL_HISTORY_BYTES),
		  "--history-detail and --history-memory need --history" },
		{ o->history_memory_bytes < LEAST_HISTORY_BYTES,
		  "--history-memory must be at least 1M" },
		{ o->history_ns && !suits_history(o->resolution.ns),
		  "--history needs a --resolution that divides 100ms, or 200ms, 500ms or 1s, so "
		  "that no bin lies across a reading or a trigger's second" },
		{ serving && o->has_bind && !o->port, "--bind needs a TCP port, not --port uds" },
		{ !o->crash_instance != !o->crash_counters.counters.count,
		  "--crash-instance and --crash-counters need each other" },
		{ o->crash_instance && (!s->folder || o->mode == MODE_STDIO),
		  "--crash-instance needs --snapshots, and does not go with --stdio" },
		{ shapes_snapshots && !s->folder,
		  "--snapshot-after, --snapshot-rate-limit and --snapshot-cap need --snapshots" },
		{ serving && s->folder && !o->history_ns && !o->crash_instance,
		  "--snapshots needs --history or --crash-instance" },
		{ o->announced == WIRE_PROTOCOL_PUBLISHED && o->protocol != WIRE_PROTOCOL_PUBLISHED,
		  "--announce 23 needs --protocol 23, since a host would expect that one's "
		  "frames" },
		{ local && s->folder, "--snapshots does not go with --output" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].broken)
			return error_set(err, EINVAL, "%s", rules[i].text);
	return 0;
}

static bool is_program(const char *working_dir, const char *path)
{
	char full[PATH_MAX];
	struct stat status;
	bool relative = working_dir && path[0] != '/';
	return text_format(full, sizeof(full), "%s%s%s", relative ? working_dir : "",
			   relative ? "/" : "", path) &&
	       stat(full, &status) == 0 && S_ISREG(status.st_mode) && access(full, X_OK) == 0;
}

static bool is_on_path(const char *working_dir, const char *name)
{
	const char *folders = getenv("PATH");
	for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
		char path[PATH_MAX];
		int length = (int)strcspn(folders, ":");
		text_format(path, sizeof(path), "%.*s%s%s", length, folders, length ? "/" : "",
			    name);
		if (is_program(working_dir, path))
			return true;
		folders += length;
		if (!*folders)
			return false;
	}
}

/* A daemon runs the command only once a host starts a capture, which is late to learn of a typo. */
static int check_command(const struct options *o, struct error *err)
{
	const char *name = o->command[0];
	if (strchr(name, '/') ? is_program(o->working_dir, name) : is_on_path(o->working_dir, name))
		return 0;
	return error_set(err, ENOENT, "--app: \"%s\" was not found, or is not executable", name);
}

int options_parse(struct options *o, int argc, char *const *argv, struct error *err)
{
	*o = (struct options){ .port = WIRE_DEFAULT_PORT,
			       .protocol = WIRE_PROTOCOL,
			       .history_memory_bytes = USUAL_HISTORY_BYTES,
			       .snapshots = usual_snapshots };
	int rc = read_flags(o, argc, argv, err);
	o->mode = choose_mode(o);
	if (rc < 0 || o->mode == MODE_HELP || o->mode == MODE_VERSION)
		return rc;

	rc = check_combination(o, err);
	if (rc == 0 && o->command && o->mode == MODE_SERVER)
		rc = check_command(o, err);
	return rc;
}

void options_free(struct options *o)
{
	free(o->append_paths.items);
	free(o->allow.networks.items);
	free(o->allow_uids.items);
	free(o->pids.items);
	configuration_free(&o->counters);
	configuration_free(&o->crash_counters);
}

bool options_name_a_process(const struct options *o)
{
	return o->command || o->pids.count || o->wait_process;
}

bool options_system_wide(const struct options *o)
{
	return session_flag_or(o->system_wide,
			       !options_name_a_process(o) && o->inherit == SESSION_UNSET);
}
