#include "events/catalogue/span_match.h"

#include <string.h>

#include "support/text.h"

/* Takes a name and the spaces after it. In a pair, cpu is a field, but thread is still @tid. */
static int read_name(const char **at, char name[SPAN_MATCH_NAME_BYTES], struct error *err)
{
	size_t length = strcspn(*at, ", =");
	if (!length)
		return error_set(err, EINVAL,
				 "span_match needs a name on each side of =, as in pid=next_pid");
	if (!text_format(name, SPAN_MATCH_NAME_BYTES, "%.*s", (int)length, *at))
		return error_set(err, EINVAL, "span_match is too long");
	if (text_equal(name, "thread"))
		text_format(name, SPAN_MATCH_NAME_BYTES, "@tid");
	*at += length + strspn(*at + length, " ");
	return 0;
}

static int read_item(struct span_match *m, const char **at, struct error *err)
{
	__typeof__(m->fields[0]) pair;
	int rc = read_name(at, pair.begin, err);
	bool is_pair = **at == '=';
	if (rc == 0 && is_pair) {
		*at += 1 + strspn(*at + 1, " ");
		rc = read_name(at, pair.end, err);
	}
	if (rc < 0)
		return rc;
	if (!is_pair)
		memcpy(pair.end, pair.begin, sizeof(pair.end));

	bool is_same = text_equal(pair.begin, pair.end);
	if (is_same && text_equal(pair.begin, "@tid")) {
		m->by_thread = true;
	} else if ((is_same && text_equal(pair.begin, "@cpu")) ||
		   (!is_pair && text_equal(pair.begin, "cpu"))) {
		m->by_cpu = true;
	} else if ((*pair.begin == '@' && !text_equal(pair.begin, "@tid")) ||
		   (*pair.end == '@' && !text_equal(pair.end, "@tid"))) {
		return error_set(err, EINVAL,
				 "span_match takes cpu, thread, fields, and pairs such as "
				 "pid=next_pid or pid=@tid, but not %s",
				 *pair.begin == '@' && !text_equal(pair.begin, "@tid") ? pair.begin
										       : pair.end);
	} else if (m->field_count == SPAN_MATCH_MAX_FIELDS) {
		return error_set(err, EINVAL, "span_match may name at most %d fields",
				 SPAN_MATCH_MAX_FIELDS);
	} else {
		m->fields[m->field_count++] = pair;
	}
	return 0;
}

int span_match_read(struct span_match *out, const char *list, struct error *err)
{
	*out = (struct span_match){ .by_cpu = !list };
	int rc = 0;
	for (const char *at = list; rc == 0 && at && *(at += strspn(at, ", "));)
		rc = read_item(out, &at, err);
	return rc;
}
