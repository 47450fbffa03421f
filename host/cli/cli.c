#include "host/cli/cli.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "host/cli/help.h"
#include "host/cli/target_address.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/doctor_hint.h"
#include "support/text.h"

#define MAX_OPTIONS 48
#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)
#define SHORTEST_INTERVAL_NS NS_PER_MS
/* Ten years: far enough from 2^64 ns that deadlines cannot wrap. */
#define LONGEST_DURATION_NS (UINT64_C(315360000) * NS_PER_S)

enum shared_key {
	SHARED_TARGET = CLI_LONG_ONLY + 1000,
	SHARED_TIMEOUT,
	SHARED_DEBUG,
	SHARED_COLLECTOR,
	SHARED_DURATION,
	SHARED_RESOLUTION,
	SHARED_JSON,
	SHARED_STRICT,
	SHARED_FROM,
	SHARED_TO,
	SHARED_CPU,
	SHARED_PID,
	SHARED_COMM,
	SHARED_PHASE,
	/* These came later, so an abbreviation that also fits another option means that one. */
	SHARED_FIRST_LATE,
	SHARED_ON_TARGET = SHARED_FIRST_LATE,
	SHARED_COPY_GATORD,
	SHARED_NO_FETCH,
};

static const struct {
	unsigned group; /* 0 for every command */
	struct cli_option option;
} shared_options[] = {
	{ CLI_CAPTURE,
	  { SHARED_DURATION, "duration", "TIME",
	    "stop after this long: 10 (seconds), 500ms, 2m" } },
	{ CLI_TARGET,
	  { SHARED_TARGET, "target", "TARGET",
	    "HOST[:PORT], ssh://[USER@]HOST[:PORT][/GATORD] or adb://[SERIAL][/GATORD] (default: "
	    "this machine)" } },
	{ CLI_CAPTURE,
	  { SHARED_ON_TARGET, "on-target", NULL, "run COMMAND on the target, and not here" } },
	{ CLI_TARGET,
	  { SHARED_COPY_GATORD, "copy-gatord", NULL,
	    "run a temporary copy of gatord on the target" } },
	{ CLI_FETCH,
	  { SHARED_NO_FETCH, "no-fetch", NULL, "fetch no programs from the target for symbols" } },
	{ CLI_TARGET, { 'E', "events", "PATH", "add an events XML file or folder; repeatable" } },
	{ CLI_CAPTURE,
	  { SHARED_COLLECTOR, "collector", "NAME", "auto (default), ftrace, perf or bpf" } },
	{ CLI_RESOLUTION,
	  { SHARED_RESOLUTION, "resolution", "TIME",
	    "bin width, such as 1ms; 0 keeps every hit" } },
	{ CLI_NARROW,
	  { SHARED_FROM, "from", "TIME", "start this long into the capture, such as 1.5s" } },
	{ CLI_NARROW,
	  { SHARED_TO, "to", "TIME", "stop this long into the capture (default: its end)" } },
	{ CLI_NARROW, { SHARED_CPU, "cpu", "LIST", "only these CPUs, such as 0-3,8" } },
	{ CLI_NARROW, { SHARED_PID, "pid", "LIST", "only these processes, or threads, by id" } },
	{ CLI_PID,
	  { SHARED_PID, "pid", "LIST",
	    "watch only these running processes and their new children; COMMAND then only sets "
	    "for how long" } },
	{ CLI_NARROW,
	  { SHARED_COMM, "comm", "NAME",
	    "only processes or threads of this name; * and ? match; repeatable" } },
	{ CLI_NARROW,
	  { SHARED_PHASE, "phase", "NAME",
	    "only while the program's phase of this name is open" } },
	{ CLI_JSON, { SHARED_JSON, "json", NULL, "print JSON" } },
	{ CLI_STRICT,
	  { SHARED_STRICT, "strict", NULL, "exit with 3 if the result is incomplete" } },
	{ CLI_TARGET,
	  { SHARED_TIMEOUT, "timeout", "TIME", "give up on a silent target (default 30s)" } },
	{ CLI_TARGET, { SHARED_DEBUG, "debug", NULL, "show the messages of gatord, ssh and adb" } },
	{ 0, { 'h', "help", NULL, "show this help" } },
};

/* One command's options, also in the two forms that getopt_long() takes. */
struct option_set {
	struct cli_option all[MAX_OPTIONS];
	size_t count;
	struct option longs[MAX_OPTIONS + 1];
	struct option early_longs[MAX_OPTIONS + 1];
	size_t early_count;
	char shorts[2 * MAX_OPTIONS + 2];
};

static void add_option(struct option_set *set, const struct cli_option *option)
{
	assert(set->count < MAX_OPTIONS);
	set->longs[set->count] = (struct option){
		.name = option->name,
		.has_arg = option->argument ? required_argument : no_argument,
		.val = option->key,
	};
	if (option->key < SHARED_FIRST_LATE)
		set->early_longs[set->early_count++] = set->longs[set->count];
	set->all[set->count++] = *option;
	if (option->key < CLI_LONG_ONLY) {
		size_t used = strlen(set->shorts);
		set->shorts[used] = (char)option->key;
		set->shorts[used + 1] = option->argument ? ':' : '\0';
	}
}

/* The command's own options come first. */
static void gather_options(struct option_set *set, const struct cli_spec *spec)
{
	*set = (struct option_set){ .shorts = ":" };
	for (size_t i = 0; i < spec->option_count; i++)
		add_option(set, &spec->options[i]);
	for (size_t i = 0; i < ARRAY_SIZE(shared_options); i++)
		if (!shared_options[i].group || (spec->shared & shared_options[i].group))
			add_option(set, &shared_options[i].option);
}

static int take_time(const char *what, const char *text, uint64_t *ns, struct error *err)
{
	if (!clock_parse_duration(text, NS_PER_S, ns) || !*ns || *ns > LONGEST_DURATION_NS)
		return error_set(err, EINVAL, "%s takes a time such as 10, 500ms or 2m, not \"%s\"",
				 what, text);
	return 0;
}

static int take_collector(struct cli *cli, const char *name, struct error *err)
{
	if (text_equal(name, "auto"))
		cli->collector = SESSION_COLLECTOR_AUTO;
	else if (text_equal(name, "ftrace"))
		cli->collector = SESSION_COLLECTOR_FTRACE;
	else if (text_equal(name, "perf"))
		cli->collector = SESSION_COLLECTOR_PERF;
	else if (text_equal(name, "bpf"))
		cli->collector = SESSION_COLLECTOR_BPF;
	else
		return error_set(err, EINVAL,
				 "--collector takes auto, ftrace, perf or bpf, not \"%s\"", name);
	return 0;
}

static int take_narrowing(struct narrowing *n, int key, const char *argument, struct error *err)
{
	switch (key) {
	case SHARED_CPU:
		return narrowing_add_cpus(n, argument, err);
	case SHARED_PID:
		return narrowing_add_pids(n, argument, err);
	case SHARED_COMM:
		return narrowing_add_comm(n, argument, err);
	case SHARED_PHASE:
		n->phase = argument;
		return 0;
	default:
		if (!clock_parse_duration(argument, NS_PER_S,
					  key == SHARED_TO ? &n->to_ns : &n->from_ns))
			return error_set(err, EINVAL,
					 "\"%s\" is not a time such as 250ms, 1.5s or 2m",
					 argument);
		if (key == SHARED_TO && !n->to_ns)
			return error_set(err, EINVAL, "--to must be later than --from");
		return 0;
	}
}

static int take_shared(struct cli *cli, int key, const char *argument, struct error *err)
{
	switch (key) {
	case SHARED_TARGET:
		cli->target = argument;
		return target_address_parse(&(struct target_address){ 0 }, argument, err);
	case 'E':
		if (cli->event_file_count == CLI_LIMIT_EVENT_FILES)
			return error_set(err, E2BIG, "more than %d -E options; give a folder",
					 CLI_LIMIT_EVENT_FILES);
		cli->event_files[cli->event_file_count++] = argument;
		return 0;
	case SHARED_TIMEOUT:
		return take_time("--timeout", argument, &cli->timeout_ns, err);
	case SHARED_DURATION:
		return take_time("--duration", argument, &cli->duration_ns, err);
	case SHARED_COLLECTOR:
		return take_collector(cli, argument, err);
	case SHARED_RESOLUTION:
		cli->has_resolution = clock_parse_duration(argument, 0, &cli->resolution_ns);
		if (cli->has_resolution)
			return 0;
		return error_set(
			err, EINVAL,
			"--resolution takes 0 or a time with its unit, such as 1ms, not \"%s\"",
			argument);
	case SHARED_DEBUG:
		cli->log.level = LOG_LEVEL_DEBUG;
		return 0;
	case SHARED_ON_TARGET:
		cli->on_target = true;
		return 0;
	case SHARED_COPY_GATORD:
		cli->copy_gatord = true;
		return 0;
	case SHARED_NO_FETCH:
		cli->no_fetch = true;
		return 0;
	case SHARED_JSON:
		cli->json = true;
		return 0;
	case SHARED_STRICT:
		cli->strict = true;
		return 0;
	default:
		return take_narrowing(&cli->narrowing, key, argument, err);
	}
}

static size_t option_index(const struct option_set *set, int key)
{
	size_t i = 0;
	while (i < set->count && set->all[i].key != key)
		i++;
	return i;
}

static int next_option(const struct option_set *set, int argc, char **argv)
{
	int key = getopt_long(argc, argv, set->shorts, set->longs, NULL);
	if (key != '?' || optopt)
		return key;
	optind--;
	return getopt_long(argc, argv, set->shorts, set->early_longs, NULL);
}

/* getopt_long() has refused `word`, and left the option's key, if it has one, in optopt. */
static int refuse_option(const struct cli *cli, const struct option_set *set, const char *word)
{
	size_t known = option_index(set, optopt);
	if (known < set->count)
		return cli_usage_error(cli, "--%s %s", set->all[known].name,
				       set->all[known].argument ? "needs a value"
								: "takes no value");
	if (optopt)
		return cli_usage_error(cli, "unknown option -%c", optopt);

	struct suggestion s = { .word = word + strspn(word, "-") };
	for (size_t i = 0; i < set->count; i++)
		suggestion_offer(&s, set->all[i].name);
	if (*s.best)
		return cli_usage_error(cli, "unknown option %s; did you mean --%s?", word, s.best);
	return cli_usage_error(cli, "unknown or ambiguous option %s", word);
}

static bool ends_in_number(const struct cli *cli)
{
	if (!cli->operand_count)
		return false;
	const char *word = cli->operands[cli->operand_count - 1];
	return isdigit((unsigned char)word[word[0] == '.']) && !strpbrk(word, ":/") &&
	       !text_ends_with(word, ".apc");
}

static int take_interval(struct cli *cli, struct error *err)
{
	if (!ends_in_number(cli))
		return 0;
	const char *interval = cli->operands[--cli->operand_count];
	if (ends_in_number(cli)) {
		if (!text_to_u64(interval, &cli->interval_count) || !cli->interval_count)
			return error_set(err, EINVAL,
					 "count takes a whole number above 0, not \"%s\"",
					 interval);
		interval = cli->operands[--cli->operand_count];
	}
	int rc = take_time("interval", interval, &cli->interval_ns, err);
	if (rc == 0 && cli->interval_ns < SHORTEST_INTERVAL_NS)
		return error_set(err, EINVAL, "the shortest interval is 1ms");
	return rc;
}

static int take_operands(struct cli *cli, const struct cli_spec *spec, char **words, int count)
{
	struct error err;
	cli->operands = words;
	cli->operand_count = (size_t)count;
	if ((spec->shared & CLI_INTERVAL) && take_interval(cli, &err) < 0)
		return cli_usage_error(cli, "%s", err.text);
	if (cli->operand_count && !(spec->shared & CLI_OPERANDS))
		return cli_usage_error(cli, "unexpected \"%s\"%s", words[0],
				       spec->shared & CLI_CAPTURE ? "; put -- before a command"
								  : "");
	if (cli->command && !cli->command[0])
		return cli_usage_error(cli, "no command after --");
	return STATUS_CONTINUE;
}

static int check_target(struct cli *cli, struct error *err)
{
	struct target_address a = { .path = "" };
	if (cli->target)
		target_address_parse(&a, cli->target, NULL);
	if (cli->on_target && !cli->command)
		return error_set(err, EINVAL, "--on-target needs -- COMMAND");
	if (cli->copy_gatord && (a.scheme == SCHEME_TCP || *a.path))
		return error_set(err, EINVAL,
				 "--copy-gatord needs an ssh:// or adb:// --target with no path");
	cli->on_target &= cli->target != NULL;
	return 0;
}

/* Returns the number of words before "--". */
static int split_command(struct cli *cli, int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (text_equal(argv[i], "--")) {
			cli->command = argv + i + 1;
			return i;
		}
	}
	return argc;
}

int cli_parse(struct cli *cli, const struct cli_spec *spec, void *context, int argc, char **argv)
{
	*cli = (struct cli){
		.name = argv[0],
		.log = { .level = LOG_LEVEL_INFO, .style = LOG_STYLE_TOOL },
		.timeout_ns = DEFAULT_TIMEOUT_NS,
	};
	if (spec->shared & CLI_CAPTURE)
		argc = split_command(cli, argc, argv);

	struct error err;
	struct option_set set;
	gather_options(&set, spec);
	optind = 0;
	for (int key; (key = next_option(&set, argc, argv)) != -1;) {
		if (key == '?' || key == ':')
			return refuse_option(cli, &set, argv[optind - 1]);
		if (key == 'h') {
			help_print(cli->name, spec, set.all, set.count);
			return STATUS_OK;
		}
		int rc = option_index(&set, key) < spec->option_count
				 ? spec->take(context, key, optarg, &err)
				 : take_shared(cli, key, optarg, &err);
		if (rc < 0)
			return rc == -ENOMEM ? cli_fail(cli, &err)
					     : cli_usage_error(cli, "%s", err.text);
	}
	if (cli->narrowing.to_ns && cli->narrowing.to_ns <= cli->narrowing.from_ns)
		return cli_usage_error(cli, "--to must be later than --from");
	if (check_target(cli, &err) < 0)
		return cli_usage_error(cli, "%s", err.text);
	return take_operands(cli, spec, argv + optind, argc - optind);
}

int cli_usage_error(const struct cli *cli, const char *format, ...)
{
	struct error message;
	va_list args;
	va_start(args, format);
	vsnprintf(message.text, sizeof(message.text), format, args);
	va_end(args);
	log_error(&cli->log, "%s", message.text);
	log_info(&cli->log, "Try 'gavial %s --help'.", cli->name);
	return STATUS_USAGE;
}

int cli_fail(const struct cli *cli, const struct error *err)
{
	log_error(&cli->log, "%s", err->text);
	if (cli->target && strstr(err->text, DOCTOR_HINT))
		log_info(&cli->log, "Try 'gavial doctor --target %s%s'.", cli->target,
			 cli->copy_gatord ? " --copy-gatord" : "");
	return STATUS_FAILED;
}
