#include "host/commands/export/export.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/commands/commands.h"
#include "host/commands/export/output.h"
#include "host/commands/export/thread_feed.h"
#include "host/results/phase_ranges.h"
#include "host/results/verdict.h"
#include "host/text/number.h"
#include "host/text/terminal.h"
#include "protocol/folder.h"
#include "support/clock.h"
#include "support/map.h"
#include "support/text.h"

static const struct export_format *const formats[] = {
	&export_html,
	&export_perfetto,
	&export_csv,
	&export_json,
};

static int take_format(struct export_request *request, const char *name, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcasecmp(name, formats[i]->name)) {
			request->format = formats[i];
			return 0;
		}
	}
	return error_set(err, EINVAL, "no format \"%s\"; there are html, perfetto, csv and json",
			 name);
}

static const struct export_format *format_of_file(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		const char *const *suffixes = formats[i]->suffixes;
		for (size_t j = 0; j < ARRAY_SIZE(formats[i]->suffixes) && suffixes[j]; j++)
			if (text_ends_with(path, suffixes[j]))
				return formats[i];
	}
	return NULL;
}

static int take_time(const char *text, uint64_t *ns, struct error *err)
{
	if (clock_parse_duration(text, NS_PER_S, ns))
		return 0;
	return error_set(err, EINVAL, "\"%s\" is not a time such as 250ms, 1.5s or 2m", text);
}

int export_take_option(void *context, int key, const char *argument, struct error *err)
{
	struct export_request *request = context;
	switch (key) {
	case 'o':
		request->output = argument;
		return 0;
	case 'C':
		return choice_add(&request->choice, argument, err);
	case OPTION_SYMFS:
		request->symfs = argument;
		return 0;
	case OPTION_FORMAT:
		return take_format(request, argument, err);
	default:
		return take_time(argument, &request->choice.bin_ns, err);
	}
}

int export_prepare(struct export_request *request, struct cli *cli, const struct cli_spec *spec,
		   int argc, char **argv)
{
	*request = (struct export_request){ .choice.to_ns = CHOICE_NO_END };
	int status = cli_parse(cli, spec, request, argc, argv);
	if (status != STATUS_CONTINUE)
		return status;
	if (cli->operand_count != 1)
		return cli_usage_error(cli, "name one capture folder");
	request->choice.from_ns = cli->narrowing.from_ns;
	if (cli->narrowing.to_ns)
		request->choice.to_ns = cli->narrowing.to_ns;

	struct error err;
	if (stream_open_folder(&request->stream, cli->operands[0], &err) < 0 ||
	    phase_ranges_find(&cli->narrowing, cli->operands[0], &request->phase_ranges, &err) < 0)
		return cli_fail(cli, &err);
	stream_narrow(request->stream, &cli->narrowing);
	return STATUS_CONTINUE;
}

void export_request_free(struct export_request *request)
{
	stream_close(request->stream);
	free(request->phase_ranges);
	choice_free(&request->choice);
}

/* Unlike stream_run(), this stops at the first failed write, and keeps off its own output. */
static int read_capture(struct stream *stream, const struct export_file *output, struct error *err)
{
	bool shows_progress = !isatty(fileno(output->file));
	struct status_line line = { 0 };
	int rc;
	while ((rc = stream_step(stream, err)) > 0 && (rc = export_file_check(output, err)) == 0)
		if (shows_progress)
			stream_show_progress(stream, &line, "Exporting");
	status_line_clear(&line);
	return rc;
}

static int convert(const struct export_request *request, const struct export_file *output,
		   struct error *err)
{
	const struct export_format *format = request->format;
	struct export_job job = { .out = output->file,
				  .stream = request->stream,
				  .choice = &request->choice };
	void *writer = format->open(&job);
	if (!writer)
		return error_no_memory(err);

	struct choice choice = request->choice;
	choice.keeps_inputs = format->wants_formula_inputs;
	if (format->bins_itself)
		choice.bin_ns = 0;
	/* A raw capture is evaluated here, so it has whatever resolution is asked of it. */
	if (request->choice.bin_ns % NS_PER_MS ||
	    (format->wants_single_spans && !request->choice.bin_ns))
		stream_set_raw_resolution(job.stream, 0);

	struct export_rows *export_rows = NULL;
	int rc = export_rows_open(&export_rows, job.stream, &choice,
				  (struct row_sink){ format->row, format->notice, writer,
						     format->values, format->takes_formulas,
						     request->choice.bin_ns },
				  err);
	struct thread_feed threads = { 0 };
	if (rc == 0)
		rc = thread_feed_open(&threads, &job, format, writer, request->symfs, err);
	if (rc == 0)
		rc = read_capture(job.stream, output, err);
	/* Not before, since a capture may name a counter at any time. */
	if (rc == 0)
		rc = choice_check(&choice, job.stream, err);
	if (rc == 0)
		rc = export_rows_finish(export_rows, err);
	if (rc == 0)
		rc = format->finish(writer, err);
	export_rows_close(export_rows);
	format->close(writer);
	thread_feed_close(&threads);
	return rc;
}

/* Once for each counter. */
static void warn_of_inexact(const struct export_request *request, const struct log *log)
{
	struct map told = { 0 };
	for (uint32_t id = 0; id < stream_series_count(request->stream); id++) {
		const struct stream_series *s = stream_series(request->stream, id);
		if (!s->narrowed.why_inexact || !choice_includes(&request->choice, s) ||
		    text_equal(s->counter->id, LOST_EVENTS_COUNTER) ||
		    map_find(&told, (uintptr_t)s->counter))
			continue;
		log_warn(log, "%s is %s: %s", s->counter->id,
			 s->narrowed.is_withheld ? "left out" : "not narrowed exactly",
			 s->narrowed.why_inexact);
		map_put(&told, (uintptr_t)s->counter, 1);
	}
	map_free(&told);
}

static void warn_about_choice(const struct export_request *request, const struct cli *cli)
{
	const struct stream_info *info = stream_info(request->stream);
	const struct choice *choice = &request->choice;
	choice_warn_if_empty(choice, request->stream, &cli->log);
	warn_of_inexact(request, &cli->log);
	/* Scripts rely on an empty export, with status 0, past the end. */
	struct error mistake;
	if (stream_check_narrowing(request->stream, &mistake) < 0)
		log_warn(&cli->log, "%s", mistake.text);
	if (choice->bin_ns && info->has_resolution && info->resolution_ns &&
	    choice->bin_ns % info->resolution_ns)
		log_warn(&cli->log,
			 "--bin is not a multiple of the recorded %s, so the bins fill unevenly",
			 number_duration(info->resolution_ns).text);
}

static bool is_same_file(const char *path, const char *folder, const char *name)
{
	char other[PATH_MAX];
	struct stat a, b;
	return text_format(other, sizeof(other), "%s/%s", folder, name) && stat(path, &a) == 0 &&
	       stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int check_output(const struct export_request *request, struct error *err)
{
	static const char *const inputs[] = { FOLDER_DATA, FOLDER_SIDE, FOLDER_CAPTURED,
					      FOLDER_COUNTERS, FOLDER_EVENTS };
	for (size_t i = 0; request->output && i < ARRAY_SIZE(inputs); i++)
		if (is_same_file(request->output, stream_info(request->stream)->source, inputs[i]))
			return error_set(err, EINVAL,
					 "%s is part of the capture; choose another name",
					 request->output);
	return 0;
}

int export_run(const struct export_request *request, const struct cli *cli)
{
	struct error err;
	struct export_file output;
	if (stream_check_cpus(request->stream, &err) < 0 || check_output(request, &err) < 0 ||
	    export_file_open(&output, request->output, &err) < 0)
		return cli_fail(cli, &err);

	int rc = 0;
	if (!request->format->for_terminals && isatty(fileno(output.file)))
		rc = error_set(&err, EINVAL, "%s output is not for a terminal; add -o FILE",
			       request->format->name);
	if (rc == 0)
		rc = convert(request, &output, &err);
	rc = export_file_close(&output, rc, &err);
	if (rc < 0)
		return cli_fail(cli, &err);

	warn_about_choice(request, cli);
	verdict_warn(request->stream);
	return verdict_status(request->stream, cli);
}

static int choose_format(struct export_request *request, const struct cli *cli)
{
	if (!request->format && request->output)
		request->format = format_of_file(request->output);
	if (request->format)
		return STATUS_CONTINUE;
	return cli_usage_error(cli, "choose --format html, perfetto, csv or json");
}

int command_export(int argc, char **argv)
{
	static const struct cli_option options[] = {
		{ OPTION_FORMAT, "format", "FORMAT",
		  "html, perfetto, csv or json (default: by the name given to -o)" },
		{ 'o', "output", "FILE", "write here (default: standard output)" },
		EXPORT_CHOICE_OPTIONS,
	};
	static const struct cli_spec spec = {
		.usage = "[options] FOLDER",
		.purpose = "Convert a capture to a timeline page, a Perfetto trace, CSV or JSON "
			   "lines.",
		.examples = "gavial export x.apc -o x.html\n"
			    "gavial export x.apc -o x.pftrace --from 2s --to 3s\n"
			    "gavial export x.apc --format csv --bin 1s -C 'ftrace_softirq_*'\n",
		.shared = CLI_STRICT | CLI_OPERANDS | CLI_NARROW,
		.options = options,
		.option_count = ARRAY_SIZE(options),
		.take = export_take_option,
	};
	struct cli cli;
	struct export_request request;
	int status = export_prepare(&request, &cli, &spec, argc, argv);
	if (status == STATUS_CONTINUE)
		status = choose_format(&request, &cli);
	if (status == STATUS_CONTINUE)
		status = export_run(&request, &cli);
	export_request_free(&request);
	return status;
}
