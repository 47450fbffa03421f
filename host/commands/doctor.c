/* gavial doctor: what works on a target, what the rest costs, and how to cure it. */
#include <stdlib.h>
#include <string.h>

#include "host/client/live_checks.h"
#include "host/commands/commands.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/array.h"
#include "support/doctor_hint.h"
#include "support/text.h"

#define TEXT_COLUMN 25
#define PAGE_COLUMNS 100
#define NARROWEST_COLUMNS 60

enum {
	OPTION_STRICT = CLI_LONG_ONLY
};

struct diagnosis {
	struct cli cli;
	bool is_strict;
	ARRAY(struct doctor_check) checks;
	struct checks_document daemons;
	struct arena arena;
};

static const struct cli_option options[] = {
	{ OPTION_STRICT, "strict", NULL, "exit with 3 if there is a warning" },
};

static int take_option(void *context, int key, const char *argument, struct error *err)
{
	(void)key;
	(void)argument;
	(void)err;
	((struct diagnosis *)context)->is_strict = true;
	return 0;
}

static const struct cli_spec spec = {
	.usage = "[options]",
	.purpose = "Try each thing that Gavial needs of a target, and say what each failure costs "
		   "and how to cure it. It ends with a short capture of a known load through each "
		   "collector, and changes nothing. The status is 1 if a check fails.",
	.examples = "gavial doctor\n"
		    "gavial doctor --target board --json\n",
	.shared = CLI_TARGET | CLI_JSON,
	.options = options,
	.option_count = ARRAY_SIZE(options),
	.take = take_option,
};

static void add(struct diagnosis *d, struct doctor_check check)
{
	d->arena.failed |= !array_push(&d->checks, check);
}

static const char *advice_for_link(int rc)
{
	switch (rc) {
	case -EHOSTUNREACH:
	case -ENETUNREACH:
	case -ETIMEDOUT:
		return "check the name, that the target is up, and that no firewall is in between";
	case -EREMOTEIO:
		return "gatord is there, but refuses; meet its reason, or use --target ssh://HOST";
	default:
		return "check that the target can be reached, and that `gatord --version` runs "
		       "there; --debug shows its messages";
	}
}

static void add_unreachable(struct diagnosis *d, int rc, struct error *why)
{
	/* Most messages end in their cure, but that of a helper that has died ends in its log. */
	char *cure = rc == -EPIPE || rc == -ETIMEDOUT ? NULL : strstr(why->text, "; ");
	if (cure)
		*cure = '\0';
	add(d, (struct doctor_check){
		       .name = "connection",
		       .status = DOCTOR_FAILED,
		       .found = arena_copy(&d->arena, why->text),
		       .cost = "no command works with this target, and nothing else was tried",
		       .advice = cure ? arena_copy(&d->arena, cure + 2) : advice_for_link(rc) });
}

static struct doctor_check judge_daemon(struct diagnosis *d, int rc, const struct error *why)
{
	struct doctor_check check = { .name = "gatord" };
	if (rc == 0) {
		check.found = arena_printf(&d->arena, "Gavial %s", d->daemons.version);
		return check;
	}
	check.status = DOCTOR_FAILED;
	check.found = arena_copy(&d->arena, why->text);
	check.cost = "the target could not be examined, though captures may work";
	check.advice = rc == -ENOTSUP ? "run the gatord that came with this gavial there, without "
					"--protocol 23"
				      : "read gatord's log, which --debug makes fuller, and the "
					"kernel's; on a slow target, raise --timeout";
	return check;
}

/* A warning that points here has a check of its own. The rest are about the user's files. */
static struct doctor_check judge_counters(struct diagnosis *d,
					  const struct counters_document *offer)
{
	struct doctor_check check = { .name = "counters" };
	const struct setup_warning *first = NULL;
	size_t count = 0;
	for (size_t i = 0; i < offer->warning_count; i++) {
		const struct setup_warning *w = &offer->warnings[i];
		if (!strstr(w->detail, DOCTOR_HINT) && !count++)
			first = w;
	}
	if (!first) {
		check.found = arena_printf(&d->arena, "%zu can be collected", offer->name_count);
		return check;
	}

	check.status = DOCTOR_WARNING;
	check.found = arena_printf(&d->arena, "%s%s%s", first->heading, *first->detail ? ": " : "",
				   first->detail);
	check.cost = "some counters are missing, or may not mean what was intended";
	check.advice = count == 1 ? "mend what the message names"
				  : arena_printf(&d->arena,
						 "mend that, and the %zu more that `gavial list` "
						 "ends with",
						 count - 1);
	return check;
}

static void examine(struct diagnosis *d)
{
	struct live *live = NULL;
	const struct catalogue *catalogue;
	const struct counters_document *offer;
	struct error why;

	/* A daemon that refuses this host says so only in answer to a command. */
	int rc = live_open(&live, &d->cli, &why);
	if (rc == 0)
		rc = live_offer(live, &catalogue, &offer, &why);
	if (rc != 0) {
		add_unreachable(d, rc, &why);
		live_close(live);
		return;
	}

	add(d,
	    (struct doctor_check){ .name = "connection",
				   .found = d->cli.target ? d->cli.target
							  : "a private gatord on this machine" });
	rc = live_checks(live, &d->daemons, &why);
	add(d, judge_daemon(d, rc, &why));
	add(d, judge_counters(d, offer));
	for (size_t i = 0; rc == 0 && i < d->daemons.count; i++)
		add(d, d->daemons.items[i]);
	live_close(live);
}

static size_t count_with(const struct diagnosis *d, enum doctor_status status)
{
	size_t count = 0;
	for (size_t i = 0; i < d->checks.count; i++)
		count += d->checks.items[i].status == status;
	return count;
}

static enum doctor_status overall(const struct diagnosis *d)
{
	if (count_with(d, DOCTOR_FAILED))
		return DOCTOR_FAILED;
	return count_with(d, DOCTOR_WARNING) ? DOCTOR_WARNING : DOCTOR_OK;
}

static json_t *check_json(const struct doctor_check *check)
{
	json_t *object = json_object();
	json_put(object, "name", json_text(check->name));
	json_put(object, "status", json_text(doctor_status_name(check->status)));
	json_put(object, "found", json_text(check->found ? check->found : ""));
	json_put(object, "cost", json_text(check->cost ? check->cost : ""));
	json_put(object, "advice", json_text(check->advice ? check->advice : ""));
	json_put(object, "cause", json_text(check->cause));
	return object;
}

static int print_json(const struct diagnosis *d, struct error *err)
{
	json_t *checks = json_array();
	for (size_t i = 0; i < d->checks.count; i++)
		json_array_append_new(checks, check_json(&d->checks.items[i]));

	json_t *doctor = json_object();
	json_put(doctor, "target", json_text(d->cli.target ? d->cli.target : "local"));
	json_put(doctor, "status", json_text(doctor_status_name(overall(d))));
	json_put(doctor, "checks", checks);
	json_t *root = json_object();
	json_put(root, "doctor", doctor);
	return json_print(stdout, root, JSON_INDENTED, err);
}

/* A command between backticks counts as one word, so that it can be copied. */
static int word_length(const char *text)
{
	const char *end = *text == '`' ? strchr(text + 1, '`') : NULL;
	end = end ? end : text;
	return (int)((size_t)(end - text) + strcspn(end, " "));
}

/* Continues a line that has reached `column`, from TEXT_COLUMN on. */
static void print_paragraph(int column, const char *label, const char *text)
{
	int columns = (int)terminal_columns(stdout);
	if (columns < NARROWEST_COLUMNS || columns > PAGE_COLUMNS)
		columns = PAGE_COLUMNS;

	struct buffer printable = { 0 };
	text_add_printable(&printable, text, strlen(text));
	if (printable.failed)
		terminal_out_of_memory();

	column += printf("%*s%s", column < TEXT_COLUMN ? TEXT_COLUMN - column : 1, "", label);
	int indent = column;
	for (const char *word = buffer_text(&printable); *word; word += strspn(word, " ")) {
		int length = word_length(word);
		if (column > indent && column + 1 + length > columns)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%.*s", column > indent ? " " : "", length, word);
		word += length;
	}
	putchar('\n');
	buffer_free(&printable);
}

static void print_check(const struct diagnosis *d, const struct doctor_check *check)
{
	int column =
		printf("%-9s", check->status == DOCTOR_FAILED ? "FAILED"
							      : doctor_status_name(check->status));
	terminal_put(stdout, check->name);
	print_paragraph(column + (int)terminal_text_width(check->name), "",
			check->found ? check->found : "");
	if (check->cost)
		print_paragraph(0, "Cost: ", check->cost);
	if (check->advice)
		print_paragraph(0, "Cure: ", check->advice);

	struct error skipped = { "" };
	for (size_t i = 0; i < d->checks.count; i++)
		if (text_equal(d->checks.items[i].cause, check->name))
			error_append(&skipped, "%s%s", *skipped.text ? ", " : "",
				     d->checks.items[i].name);
	if (*skipped.text)
		print_paragraph(0, "Rules out: ", skipped.text);
}

static void print_text(const struct diagnosis *d)
{
	for (size_t i = 0; i < d->checks.count; i++)
		if (d->checks.items[i].status != DOCTOR_SKIPPED || !d->checks.items[i].cause)
			print_check(d, &d->checks.items[i]);

	size_t failed = count_with(d, DOCTOR_FAILED), warnings = count_with(d, DOCTOR_WARNING);
	if (failed)
		printf("\nFAILED: %zu problem%s to cure, and %zu warning%s.\n", failed,
		       text_plural(failed), warnings, text_plural(warnings));
	else if (warnings)
		printf("\nGavial works here, with %zu warning%s.\n", warnings,
		       text_plural(warnings));
	else
		puts("\nGavial works here.");
}

int command_doctor(int argc, char **argv)
{
	struct diagnosis d = { 0 };
	int status = cli_parse(&d.cli, &spec, &d, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;

	struct error err;
	examine(&d);
	int rc = d.arena.failed ? error_no_memory(&err) : 0;
	if (rc == 0 && d.cli.json)
		rc = print_json(&d, &err);
	else if (rc == 0)
		print_text(&d);
	/* The status may be that of a failure anyway, which would leave this one unsaid. */
	if (rc == 0 && (fflush(stdout) == EOF || ferror(stdout)))
		rc = error_set(&err, EIO, "could not write all of the results to standard output");

	if (rc < 0)
		status = cli_fail(&d.cli, &err);
	else if (overall(&d) == DOCTOR_FAILED)
		status = STATUS_FAILED;
	else
		status = d.is_strict && overall(&d) == DOCTOR_WARNING ? STATUS_INCOMPLETE
								      : STATUS_OK;
	checks_free(&d.daemons);
	free(d.checks.items);
	arena_free(&d.arena);
	return status;
}
