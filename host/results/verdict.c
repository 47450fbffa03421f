#include "host/results/verdict.h"

#include <string.h>

#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/terminal.h"

#define CPUS_NAMED 8

static bool is_problem(const struct losses *l, enum notice_kind kind)
{
	return l->of[kind].notices && kind != NOTICE_REMARK;
}

static void add_brief(struct buffer *out, const struct losses *l, enum notice_kind kind)
{
	const struct notice_meaning *meaning = notice_meaning(kind);
	uint64_t amount = losses_amount(l, kind);
	if (kind == NOTICE_COARSENED)
		buffer_printf(out, "%s to %s", meaning->what, number_duration(amount).text);
	else
		buffer_printf(out, "%s %s",
			      amount ? number_u64(amount).text : "an unknown number of",
			      notice_what(meaning, amount));
	if (meaning->fate)
		buffer_printf(out, " %s", meaning->fate);
}

static void add_cpus(struct buffer *out, const struct losses *l)
{
	size_t named = 0;
	for (size_t cpu = 0; cpu < l->events_by_cpu.count && named <= CPUS_NAMED; cpu++) {
		if (!l->events_by_cpu.items[cpu])
			continue;
		buffer_add_text(out, named ? ", " : " (");
		if (named++ == CPUS_NAMED)
			buffer_add_text(out, "and more");
		else
			buffer_printf(out, "CPU %zu: %s", cpu,
				      number_u64(l->events_by_cpu.items[cpu]).text);
	}
	if (named)
		buffer_add_byte(out, ')');
}

static void add_sentence(struct buffer *out, const struct losses *l, enum notice_kind kind)
{
	const struct loss *loss = &l->of[kind];
	add_brief(out, l, kind);
	if (kind == NOTICE_LOST_EVENTS)
		add_cpus(out, l);
	if (loss->to_ns > loss->from_ns)
		buffer_printf(out, " between %s and %s", number_duration(loss->from_ns).text,
			      number_duration(loss->to_ns).text);
	buffer_printf(out, ". %s", notice_meaning(kind)->effect);
}

bool verdict_is_complete(const struct stream *s)
{
	return stream_info(s)->state != STREAM_CUT_SHORT &&
	       losses_harm(stream_losses(s)) == HARMS_NOTHING;
}

static bool may_have_said(const struct stream *s, enum notice_kind kind, const char *text)
{
	const struct losses *l = stream_losses(s);
	for (size_t i = 0; i < l->texts.count; i++)
		if (l->texts.items[i].kind == kind && strcmp(l->texts.items[i].text, text) == 0)
			return true;
	/* The texts past the limit are not kept, so any may be among them. */
	return l->of[kind].texts == LOSSES_LIMIT_TEXTS;
}

bool verdict_is_estimate(const struct stream *s, const char *counter)
{
	return may_have_said(s, NOTICE_ESTIMATED, counter);
}

bool verdict_has_binned_levels(const struct stream *s)
{
	return may_have_said(s, NOTICE_REMARK, REMARK_BINNED_LEVELS);
}

void verdict_brief(struct buffer *out, const struct losses *losses)
{
	const char *separator = "";
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
		if (!is_problem(losses, kind) || kind == NOTICE_COARSENED)
			continue;
		buffer_add_text(out, separator);
		add_brief(out, losses, kind);
		separator = ", ";
	}
}

static void print_line(FILE *out, const char *prefix, const char *text)
{
	fputs(prefix, out);
	terminal_put(out, text);
	fputc('\n', out);
}

static void print_texts(FILE *out, const struct losses *l, enum notice_kind kind,
			const char *prefix)
{
	for (size_t i = 0; i < l->texts.count; i++)
		if (l->texts.items[i].kind == kind)
			print_line(out, prefix, l->texts.items[i].text);
}

static void print_problem(FILE *out, const struct losses *l, enum notice_kind kind,
			  const char *prefix)
{
	struct buffer text = { 0 };
	add_sentence(&text, l, kind);
	print_line(out, prefix, buffer_text(&text));
	print_texts(out, l, kind, "  ");
	buffer_free(&text);
}

static void print_findings(FILE *out, const struct stream *s)
{
	const struct stream_info *info = stream_info(s);
	const struct losses *l = stream_losses(s);
	print_texts(out, l, NOTICE_REMARK, "Note: ");
	if (is_problem(l, NOTICE_COARSENED))
		print_problem(out, l, NOTICE_COARSENED, "Note: ");
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
		if (is_problem(l, kind) && kind != NOTICE_COARSENED)
			print_problem(out, l, kind, "INCOMPLETE: ");
	if (info->state == STREAM_CUT_SHORT) {
		fprintf(out, "INCOMPLETE: the capture ended early, after %s",
			number_duration(info->duration_ns).text);
		print_line(out, ": ", info->why_cut_short);
	}
}

void verdict_print(FILE *out, const struct stream *s)
{
	print_findings(out, s);
	if (verdict_is_complete(s))
		fputs("Complete: nothing was lost.\n", out);
}

void verdict_warn(const struct stream *s)
{
	/* On one terminal, the warning then follows the results that it is about. */
	fflush(stdout);
	print_findings(stderr, s);
}

static json_t *texts_json(const struct losses *l, enum notice_kind kind)
{
	json_t *texts = json_array();
	for (size_t i = 0; i < l->texts.count; i++)
		if (l->texts.items[i].kind == kind)
			json_array_append_new(texts, json_text(l->texts.items[i].text));
	return texts;
}

static json_t *problem_json(const struct losses *l, enum notice_kind kind)
{
	struct buffer text = { 0 };
	add_sentence(&text, l, kind);
	json_t *object = json_object();
	json_put(object, "kind", json_string(notice_meaning(kind)->key));
	json_put(object, "count", json_u64(losses_amount(l, kind)));
	json_put(object, "from_ns", json_u64(l->of[kind].from_ns));
	json_put(object, "to_ns", json_u64(l->of[kind].to_ns));
	json_put(object, "message", json_text(buffer_text(&text)));
	json_put(object, "details", texts_json(l, kind));
	buffer_free(&text);
	return object;
}

json_t *verdict_json(const struct stream *s)
{
	const struct stream_info *info = stream_info(s);
	const struct losses *l = stream_losses(s);
	bool ended_early = info->state == STREAM_CUT_SHORT;

	json_t *by_cpu = json_array();
	for (size_t cpu = 0; cpu < info->cpu_count; cpu++)
		json_array_append_new(
			by_cpu,
			json_u64(cpu < l->events_by_cpu.count ? l->events_by_cpu.items[cpu] : 0));
	json_t *found = json_array();
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
		if (is_problem(l, kind))
			json_array_append_new(found, problem_json(l, kind));

	json_t *object = json_object();
	json_put(object, "complete", json_boolean(verdict_is_complete(s)));
	json_put(object, "totals_exact",
		 json_boolean(!ended_early && losses_harm(l) != HARMS_TOTALS));
	json_put(object, "ended_early", json_boolean(ended_early));
	json_put(object, "why_ended_early", json_text(ended_early ? info->why_cut_short : NULL));
	json_put(object, "lost_events", json_u64(l->of[NOTICE_LOST_EVENTS].count));
	json_put(object, "lost_events_per_cpu", by_cpu);
	json_put(object, "problems", found);
	json_put(object, "remarks", texts_json(l, NOTICE_REMARK));
	return object;
}

int verdict_status(const struct stream *s, const struct cli *cli)
{
	return cli->strict && !verdict_is_complete(s) ? STATUS_INCOMPLETE : STATUS_OK;
}
