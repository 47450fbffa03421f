/* Reading limits, and showing what became of them. fail_if_judge.c decides that. */
#include "host/commands/report/fail_if.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "host/text/json.h"
#include "support/text.h"

static const char *const outcome_names[] = {
	[LIMIT_UNDECIDED] = "undecided",
	[LIMIT_KEPT] = "ok",
	[LIMIT_EXCEEDED] = "failed",
};

static bool is_constant(const struct expression *e)
{
	for (size_t i = 0; i < e->steps.count; i++)
		if (e->steps.items[i].code == EXPRESSION_NAME ||
		    e->steps.items[i].code == EXPRESSION_ELAPSED)
			return false;
	return true;
}

static int parse_bound(struct limit *l, const char *text, struct error *err)
{
	struct expression e = { 0 };
	const char *rest;
	int rc = expression_parse(&e, text, &rest, err);
	l->bound = rc == 0 && is_constant(&e) ? expression_value(&e, 0, NULL, NULL) : NAN;
	l->is_time = rc == 0 && limits_power_of_time(&e) == 1;
	expression_free(&e);
	if (rc == -ENOMEM)
		return rc;

	l->is_change = *text == '+' || *text == '-';
	l->is_percent = *rest == '%';
	if (isnan(l->bound) || *text_skip_space(rest + l->is_percent) ||
	    (l->is_time && l->is_percent))
		return error_set(err, EINVAL,
				 "the limit must be a number such as 1500, 2ms, +10%% or +5us");
	return 0;
}

static int parse(struct limit *l, bool has_before, struct error *err)
{
	const char *at;
	int rc = expression_parse(&l->figure, l->text, &at, err);
	if (rc < 0)
		return rc;
	if (*at == '.' && at[1] >= '0' && at[1] <= '9')
		return error_set(err, EINVAL, "the 99.9th percentile is spelt p999");
	if (*at != '>' && *at != '<')
		return error_set(err, EINVAL,
				 "expected >, >=, < or <= and a limit; put the whole in quotes");
	if (is_constant(&l->figure))
		return error_set(err, EINVAL, "the figure comes first, as in 'NAME.total > 1500'");

	l->is_upper = *at++ == '>';
	l->or_equal = *at == '=';
	rc = parse_bound(l, text_skip_space(at + l->or_equal), err);
	if (rc == 0 && l->is_change && !has_before)
		return error_set(err, EINVAL,
				 "a sign means a change, which needs gavial diff; put a negative "
				 "number in brackets, as (-5)");
	return rc;
}

int limits_add(struct limits *l, const char *text, bool has_before, struct error *err)
{
	if (!array_push(&l->all, (struct limit){ .text = text }))
		return error_no_memory(err);
	int rc = parse(&l->all.items[l->all.count - 1], has_before, err);
	if (rc < 0)
		error_prefix(err, "--fail-if '%.200s'", text);
	return rc;
}

void limits_free(struct limits *l)
{
	for (size_t i = 0; i < l->all.count; i++)
		expression_free(&l->all.items[i].figure);
	free(l->all.items);
}

bool limits_name(const struct limits *l, const char *name)
{
	for (size_t i = 0; i < l->all.count; i++) {
		const struct expression *e = &l->all.items[i].figure;
		for (size_t j = 0; j < e->steps.count; j++)
			if (e->steps.items[j].name && strcasecmp(e->steps.items[j].name, name) == 0)
				return true;
	}
	return false;
}

static struct number show(const struct limit *l, double value)
{
	return isnan(value) ? (struct number){ "-" } : sheet_show(value, l->units);
}

static struct number show_change(const struct limit *l)
{
	return isnan(l->after - l->before) ? (struct number){ "-" }
					   : sheet_show_change(sheet_change(l->before, l->after));
}

void limits_fill_table(const struct limits *l, bool has_before, struct table *t)
{
	static const char *const headings[2][5] = { { "VALUE", "RESULT" },
						    { "BEFORE", "AFTER", "CHANGE", "RESULT" } };
	if (!l->all.count)
		return;
	table_column(t, TABLE_LEFT, "FAIL IF");
	for (const char *const *h = headings[has_before]; *h; h++)
		table_column(t, TABLE_RIGHT, "%s", *h);
	for (size_t i = 0; i < l->all.count; i++) {
		const struct limit *limit = &l->all.items[i];
		table_cell(t, "%s", limit->text);
		if (has_before)
			table_cell(t, "%s", show(limit, limit->before).text);
		table_cell(t, "%s", show(limit, limit->after).text);
		if (has_before)
			table_cell(t, "%s", show_change(limit).text);
		table_cell(t, "%s",
			   limit->outcome == LIMIT_EXCEEDED ? "FAILED"
							    : outcome_names[limit->outcome]);
	}
}

json_t *limits_json(const struct limits *l)
{
	json_t *list = json_array();
	for (size_t i = 0; i < l->all.count; i++) {
		const struct limit *limit = &l->all.items[i];
		json_t *object = json_object();
		json_put(object, "limit", json_text(limit->text));
		json_put(object, "result", json_string(outcome_names[limit->outcome]));
		json_put(object, "before", json_double(limit->before));
		json_put(object, "value", json_double(limit->after));
		json_put(object, "remark",
			 json_text(*limit->remark.text ? limit->remark.text : NULL));
		json_array_append_new(list, object);
	}
	return list;
}

int limits_conclude(const struct limits *l, const struct cli *cli, int otherwise)
{
	bool is_undecided = false;
	fflush(stdout);
	for (size_t i = 0; i < l->all.count; i++) {
		const struct limit *limit = &l->all.items[i];
		if (limit->outcome == LIMIT_UNDECIDED) {
			log_error(&cli->log, "cannot decide '%s': %s", limit->text,
				  limit->remark.text);
			is_undecided = true;
		} else if (limit->outcome == LIMIT_EXCEEDED) {
			log_error(&cli->log, "failed '%s': %s", limit->text, limit->remark.text);
			otherwise = STATUS_LIMIT;
		} else if (*limit->remark.text) {
			log_warn(&cli->log, "'%s': %s", limit->text, limit->remark.text);
		}
	}
	return is_undecided ? STATUS_FAILED : otherwise;
}
