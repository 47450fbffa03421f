#include "daemon/config/flags.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>

#include "protocol/handshake.h"
#include "protocol/wire.h"
#include "support/clock.h"
#include "support/text.h"

#define LIMIT_RESOLUTION_NS (60 * NS_PER_S)
#define LIMIT_PMU_SLOTS 32
#define LIMIT_RING_PAGES (1U << 20)
#define LIMIT_SNAPSHOT_AFTER_NS (3600 * NS_PER_S)
#define LIMIT_HISTORY_NS (24 * (3600 * NS_PER_S))
#define LIMIT_WORD_BYTES 32

static void *member(struct options *o, const struct flag *flag)
{
	return (char *)o + flag->offset;
}

static int refuse(const char *text, const char *wanted, struct error *err)
{
	return error_set(err, EINVAL, "\"%s\" is not %s", text, wanted);
}

/* The position of text in "a|b|c", in any letter case; or -1. */
static int find_choice(const char *choices, const char *text)
{
	for (int i = 0; *choices; i++) {
		size_t length = strcspn(choices, "|");
		if (strlen(text) == length && strncasecmp(choices, text, length) == 0)
			return i;
		choices += length + (choices[length] == '|');
	}
	return -1;
}

static int read_choice(const char *choices, const char *text, struct error *err)
{
	int choice = find_choice(choices, text);
	return choice < 0 ? error_set(err, EINVAL, "\"%s\" is not one of %s", text, choices)
			  : choice;
}

static int read_number(const char *text, uint64_t highest, unsigned *out, struct error *err)
{
	uint64_t number;
	if (!text_to_u64(text, &number) || number < 1 || number > highest)
		return error_set(err, EINVAL, "\"%s\" is not a number from 1 to %llu", text,
				 (unsigned long long)highest);
	*out = (unsigned)number;
	return 0;
}

static int for_each_word(struct options *o, const char *list,
			 int (*take)(struct options *o, const char *word, struct error *err),
			 struct error *err)
{
	for (;; list++) {
		char word[LIMIT_WORD_BYTES];
		size_t length = strcspn(list, ",");
		if (!text_format(word, sizeof(word), "%.*s", (int)length, list))
			return error_set(err, EINVAL, "\"%s...\" is too long", word);

		int rc = take(o, text_trim(word), err);
		list += length;
		if (rc < 0 || !*list)
			return rc;
	}
}

/* Each of these has the signature of struct flag's `apply`, and few need all of it. */
#define APPLY(name)                                                      \
	static int name(__attribute__((unused)) struct options *o,       \
			__attribute__((unused)) const struct flag *flag, \
			__attribute__((unused)) const char *text,        \
			__attribute__((unused)) struct error *err)

APPLY(set_true)
{
	*(bool *)member(o, flag) = true;
	return 0;
}

APPLY(set_text)
{
	*(const char **)member(o, flag) = text;
	return *text ? 0 : error_set(err, EINVAL, "the value is empty");
}

APPLY(set_yes_no)
{
	bool yes;
	if (!text_to_bool(text, &yes))
		return refuse(text, "yes or no", err);
	*(enum session_flag *)member(o, flag) = yes ? SESSION_YES : SESSION_NO;
	return 0;
}

APPLY(check_yes_no)
{
	bool yes;
	return text_to_bool(text, &yes) ? 0 : refuse(text, "yes or no", err);
}

APPLY(set_inherit)
{
	return set_yes_no(o, flag, find_choice("poll|experimental", text) < 0 ? text : "yes", err);
}

APPLY(add_events)
{
	return array_push(&o->append_paths, text) ? 0 : error_no_memory(err);
}

APPLY(add_counters)
{
	int rc = configuration_add_list(&o->counters, text, err);
	for (size_t i = 0; rc == 0 && i < o->counters.counters.count; i++) {
		const char *name = o->counters.counters.items[i].counter;
		if (find_choice("workflow_topdown_basic|workflow_all", name) >= 0)
			rc = error_set(err, ENOTSUP,
				       "%s is not supported: it is one of Arm's metric groups",
				       name);
	}
	return rc;
}

static int take_pid(struct options *o, const char *word, struct error *err)
{
	unsigned pid;
	int rc = read_number(word, INT_MAX, &pid, err);
	if (rc == 0 && !array_push(&o->pids, (pid_t)pid))
		return error_no_memory(err);
	return rc;
}

APPLY(add_pids)
{
	return for_each_word(o, text, take_pid, err);
}

static int take_print_kind(struct options *o, const char *word, struct error *err)
{
	int kind = read_choice(
		"events.xml|counters.xml|defaults.xml|counters|detailed-counters|workflows", word,
		err);
	if (kind < 0)
		return kind;
	o->print |= 1U << kind;
	return 0;
}

APPLY(add_print_kinds)
{
	return for_each_word(o, text, take_print_kind, err);
}

APPLY(set_port)
{
	unsigned port = 0;
	if (strcasecmp(text, "uds") != 0 && read_number(text, UINT16_MAX, &port, err) < 0)
		return refuse(text, "uds or a port from 1 to 65535", err);
	if (port == WIRE_ANNOTATE_WAKE_PORT || port == WIRE_ANNOTATE_DATA_PORT)
		return error_set(err, EINVAL, "port %u is kept for annotations", port);
	o->port = (uint16_t)port;
	return 0;
}

APPLY(set_bind)
{
	o->has_bind = true;
	return address_parse_numeric(&o->bind, text) ? 0
						     : refuse(text, "an IPv4 or IPv6 address", err);
}

APPLY(add_network)
{
	struct network network;
	if (!network_parse(&network, text))
		return refuse(text, "a network such as 192.0.2.0/24 or 2001:db8::/32", err);
	return array_push(&o->allow.networks, network) ? 0 : error_no_memory(err);
}

APPLY(add_uid)
{
	/* The highest number stands for no user. */
	uint64_t uid;
	if (!text_to_u64(text, &uid) || uid >= UINT32_MAX) {
		const struct passwd *user = getpwnam(text);
		if (!user)
			return refuse(text, "a uid such as 2000, or the name of a user here", err);
		uid = user->pw_uid;
	}
	return array_push(&o->allow_uids, (uid_t)uid) ? 0 : error_no_memory(err);
}

APPLY(set_metrics)
{
#ifdef GAVIAL_METRICS
	if (!address_parse_with_port(&o->metrics, text))
		return refuse(text, "an address and port such as 127.0.0.1:9464 or [::]:9464", err);
	return 0;
#else
	return error_set(err, ENOTSUP,
			 "not supported: this gatord was built without GAVIAL_METRICS");
#endif
}

APPLY(set_protocol)
{
	int choice = read_choice(flag->value, text, err);
	o->protocol = choice == 1 ? WIRE_PROTOCOL_PUBLISHED : WIRE_PROTOCOL;
	return choice < 0 ? choice : 0;
}

APPLY(set_announce)
{
	return read_number(text, HANDSHAKE_MAX_NUMBER, &o->announced, err);
}

APPLY(set_sample_rate)
{
	int choice = read_choice("none|low|normal|high", text, err);
	if (choice < 0)
		return choice;
	o->sample_rate = (enum session_rate)(SESSION_RATE_NONE + choice);
	return 0;
}

APPLY(set_collector)
{
	int choice = read_choice("auto|perf|ftrace|bpf", text, err);
	if (choice < 0)
		return choice;
	o->collector = (enum session_collector)(SESSION_COLLECTOR_AUTO + choice);
	return 0;
}

APPLY(set_duration)
{
	o->duration.given = true;
	if (!clock_parse_duration(text, NS_PER_S, &o->duration.ns) ||
	    o->duration.ns / NS_PER_S > UINT32_MAX)
		return refuse(text, "a number of seconds", err);
	return 0;
}

APPLY(set_resolution)
{
	o->resolution.given = true;
	if (!clock_parse_duration(text, 0, &o->resolution.ns) ||
	    o->resolution.ns > LIMIT_RESOLUTION_NS)
		return refuse(text, "0 or a duration up to 60s, such as 100us or 1ms", err);
	return 0;
}

APPLY(set_size)
{
	uint64_t *bytes = member(o, flag);
	return text_to_size(text, bytes) && *bytes ? 0
						   : refuse(text, "a size such as 64M or 2G", err);
}

APPLY(set_history)
{
	if (!clock_parse_duration(text, NS_PER_S, &o->history_ns) || !o->history_ns ||
	    o->history_ns > LIMIT_HISTORY_NS)
		return refuse(text, "a time up to 24h, such as 20s or 5m", err);
	return 0;
}

APPLY(set_history_detail)
{
	int choice = read_choice("counters|scheduler|stacks", text, err);
	if (choice < 0)
		return choice;
	o->history_detail = (enum history_detail)choice;
	return 0;
}

APPLY(set_snapshot_after)
{
	if (!clock_parse_duration(text, NS_PER_S, &o->snapshots.after_ns) ||
	    o->snapshots.after_ns > LIMIT_SNAPSHOT_AFTER_NS)
		return refuse(text, "0 or a time up to 1h, such as 500ms or 5s", err);
	return 0;
}

APPLY(set_snapshot_rate_limit)
{
	if (!clock_parse_duration(text, NS_PER_S, &o->snapshots.rate_limit_ns) ||
	    o->snapshots.rate_limit_ns > INT64_MAX)
		return refuse(text, "0 or a time such as 30s or 5m", err);
	return 0;
}

APPLY(set_mmap_pages)
{
	int rc = read_number(text, LIMIT_RING_PAGES, &o->mmap_pages, err);
	if (rc == 0 && (o->mmap_pages & (o->mmap_pages - 1)))
		return refuse(text, "a power of two", err);
	return rc;
}

APPLY(set_pmu_slots)
{
	return read_number(text, LIMIT_PMU_SLOTS, &o->pmu_slots, err);
}

APPLY(set_crash_instance)
{
	o->crash_instance = text;
	if (!*text || *text == '.' || strchr(text, '/'))
		return refuse(text, "the name of a trace instance, as in trace_instance=NAME", err);
	return 0;
}

APPLY(add_crash_counters)
{
	return configuration_add_list(&o->crash_counters, text, err);
}

APPLY(no_metric_groups)
{
	return error_set(err, ENOTSUP, "not supported: Gavial has none of Arm's metric groups");
}

APPLY(no_hardware)
{
	return error_set(err, ENOTSUP, "not supported: Gavial drives no SPE, SMMU or Mali GPU");
}

APPLY(no_android)
{
	return error_set(err, ENOTSUP, "not supported: Gavial does not launch Android packages");
}

APPLY(set_metric_mode)
{
	int choice = read_choice(flag->value, text, err);
	return choice > 0 ? no_metric_groups(o, flag, text, err) : choice;
}

APPLY(set_gpu_timeline)
{
	int rc = set_yes_no(o, flag, strcasecmp(text, "auto") == 0 ? "no" : text, err);
	return rc == 0 && o->gpu_timeline == SESSION_YES ? no_hardware(o, flag, text, err) : rc;
}

#define AT(name) offsetof(struct options, name)

/* clang-format off */
const struct flag flags[] = {
	{ 'C', "counters", "LIST", add_counters, 0,
	  "for -o, --metrics or --history: name[:event],...", "Counters" },
	{ 'c', "config-xml", "FILE", set_text, AT(configuration_path),
	  "where the chosen counters are stored", NULL },
	{ 'E', "append-events-xml", "PATH", add_events, 0,
	  "add definitions from a file or folder", NULL },
	{ 'e', "events-xml", "FILE", set_text, AT(events_path),
	  "replace the built-in definitions", NULL },
	{ 0, "check", NULL, set_true, AT(check),
	  "give a verdict on each definition", NULL },
	{ 'R', "print", "LIST", add_print_kinds, 0,
	  "counters, detailed-counters, events.xml, ...", NULL },

	{ 'p', "port", "PORT|uds", set_port, 0,
	  "TCP port (8080), or the Unix socket alone", "Serving" },
	{ 0, "bind", "ADDRESS", set_bind, 0,
	  "listen on this address only", NULL },
	{ 0, "allow", "CIDR", add_network, 0,
	  "serve this network (loopback and private)", NULL },
	{ 0, "allow-uid", "UID", add_uid, 0,
	  "also serve this user on the Unix socket", NULL },
	{ 'a', "allow-command", NULL, set_true, AT(allow_command),
	  "let hosts run commands", NULL },
	{ 0, "allow-definitions", NULL, set_true, AT(allow_definitions),
	  "let hosts define counters and probes", NULL },
	{ 0, "metrics", "ADDRESS:PORT", set_metrics, 0,
	  "also serve Prometheus metrics", NULL },
	{ 0, "stdio", NULL, set_true, AT(stdio),
	  "serve one host on standard input and output", NULL },

	{ 0, "history", "TIME", set_history, 0,
	  "keep this much of -C, for gavial snapshot", "Flight recorder" },
	{ 0, "history-detail", "KIND", set_history_detail, 0,
	  "counters (default), scheduler or stacks", NULL },
	{ 0, "history-memory", "SIZE", set_size, AT(history_memory_bytes),
	  "the most that it may take (64M)", NULL },
	{ 0, "snapshots", "FOLDER", set_text, AT(snapshots.folder),
	  "save the history there on a trigger or SIGUSR2", NULL },
	{ 0, "snapshot-after", "TIME", set_snapshot_after, 0,
	  "with this much of what follows (2s)", NULL },
	{ 0, "snapshot-rate-limit", "TIME", set_snapshot_rate_limit, 0,
	  "between two snapshots of one trigger (10s)", NULL },
	{ 0, "snapshot-cap", "SIZE", set_size, AT(snapshots.cap_bytes),
	  "delete old snapshots beyond this (256M)", NULL },
	{ 0, "crash-instance", "NAME", set_crash_instance, 0,
	  "a trace instance that outlives a crash", NULL },
	{ 0, "crash-counters", "LIST", add_crash_counters, 0,
	  "record these into it, for a snapshot after one", NULL },

	{ 'o', "output", "FOLDER", set_text, AT(output_path),
	  "capture into FOLDER.apc instead of serving", "Capturing" },
	{ 's', "session-xml", "FILE", set_text, AT(session_path),
	  "settings for -o; flags win over them", NULL },
	{ 't', "max-duration", "SECONDS", set_duration, 0,
	  "stop after this long (0: never)", NULL },
	{ 'r', "sample-rate", "RATE", set_sample_rate, 0,
	  "none, low, normal (1 kHz; default) or high", NULL },
	{ 'u', "call-stack-unwinding", "B", set_yes_no, AT(call_stacks),
	  "record call stacks (yes)", NULL },
	{ 'f', "use-efficient-ftrace", "B", set_yes_no, AT(efficient_ftrace),
	  "read fields, not regexes on text (yes)", NULL },
	{ 0, "collector", "KIND", set_collector, 0,
	  "auto (default), perf, ftrace or bpf", NULL },
	{ 0, "resolution", "TIME", set_resolution, 0,
	  "sum hits over this long (1ms; 0: every hit)", NULL },
	{ 0, "scheduler-trace", "B", set_yes_no, AT(scheduler_trace),
	  "record context switches (yes)", NULL },
	{ 0, "forward-raw", NULL, set_true, AT(forward_raw),
	  "leave evaluating counters to the host", NULL },
	{ 0, "protocol", "950|23", set_protocol, 0,
	  "23 is the published one: counters only", NULL },
	{ 0, "announce", "N", set_announce, 0,
	  "give a host this number for that protocol", NULL },

	{ 'A', "app", NULL, NULL, 0,
	  "run the rest of the line, and watch it", "One application" },
	{ 'w', "app-cwd", "FOLDER", set_text, AT(working_dir),
	  "run it there", NULL },
	{ 'i', "pid", "LIST", add_pids, 0,
	  "watch these processes", NULL },
	{ 'Q', "wait-process", "NAME", set_text, AT(wait_process),
	  "wait for this process, then watch it", NULL },
	{ 'S', "system-wide", "B", set_yes_no, AT(system_wide),
	  "watch everything (yes without -A, -i, -Q)", NULL },
	{ 'x', "stop-on-exit", "B", set_yes_no, AT(stop_on_exit),
	  "stop when those processes end (yes)", NULL },
	{ 'I', "inherit", "B", set_inherit, AT(inherit),
	  "follow new threads and children (yes)", NULL },
	{ 'k', "exclude-kernel", "B", set_yes_no, AT(exclude_kernel),
	  "leave the kernel out (yes unless -S yes)", NULL },

	{ 'd', "debug", NULL, set_true, AT(debug), "log more", "Other" },
	{ 'v', "version", NULL, set_true, AT(version), "print the version", NULL },
	{ 'h', "help", NULL, set_true, AT(help), "print this", NULL },

	{ 'V', NULL, NULL, set_true, AT(build_details), NULL, NULL },
	{ 'T', "trace", NULL, set_true, AT(trace), NULL, NULL },
	{ 'L', "capture-log", NULL, set_true, AT(capture_log), NULL, NULL },
	{ 'J', "probe-report", NULL, set_true, AT(probe_report), NULL, NULL },
	{ 'Y', "off-cpu-time", "B", set_yes_no, AT(off_cpu), NULL, NULL },
	{ 'Z', "mmap-pages", "PAGES", set_mmap_pages, 0, NULL, NULL },
	{ 'N', "num-pmu-counters", "COUNT", set_pmu_slots, 0, NULL, NULL },
	{ 'D', "disable-kernel-annotations", NULL, set_true, AT(no_kernel_annotations), NULL, NULL },
	{ 'O', "disable-cpu-onlining", "B", check_yes_no, 0, NULL, NULL },
	{ 'P', "pmus-xml", "FILE", set_text, AT(pmus_path), NULL, NULL },

	{ 'g', "gpu-timeline", "B|auto", set_gpu_timeline, AT(gpu_timeline), NULL, NULL },
	{ 0, "metric-mode", "auto|ebs|strobing", set_metric_mode, 0, NULL, NULL },
	{ 'M', "metric-group", "LIST", no_metric_groups, 0, NULL, NULL },
	{ 'W', "workflow", "NAME", no_metric_groups, 0, NULL, NULL },
	{ 'X', "spe", "SETTINGS", no_hardware, 0, NULL, NULL },
	{ 'F', "spe-sample-rate", "PERIOD", no_hardware, 0, NULL, NULL },
	{ 0, "smmuv3-model", "MODEL", no_hardware, 0, NULL, NULL },
	{ 'l', "android-pkg", "NAME", no_android, 0, NULL, NULL },
	{ 'm', "android-activity", "NAME", no_android, 0, NULL, NULL },
	{ 'n', "activity-args", "TEXT", no_android, 0, NULL, NULL },
};
/* clang-format on */

const size_t flag_count = ARRAY_SIZE(flags);

_Static_assert(ARRAY_SIZE(flags) <= FLAG_COUNT_LIMIT, "raise FLAG_COUNT_LIMIT");
