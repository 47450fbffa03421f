#include "events/catalogue/group_by.h"

#include "events/text/pattern.h"
#include "support/array.h"
#include "support/text.h"

static const char *const own_keys[] = { [KEY_CPU] = "@cpu",
					[KEY_TID] = "@tid",
					[KEY_PID] = "@pid",
					[KEY_COMM] = "@comm",
					[KEY_CGROUP] = "@cgroup" };

static int read_kind(const char *name, enum key_kind *kind, unsigned *regex_group,
		     struct error *err)
{
	if (*name == '@') {
		for (*kind = KEY_CPU; *kind < ARRAY_SIZE(own_keys); ++*kind)
			if (text_equal(name, own_keys[*kind]))
				return 0;
		return error_set(
			err, EINVAL,
			"group_by has no key %s; beside fields there are @comm, @pid, @tid, "
			"@cpu and @cgroup",
			name);
	}

	/* People write a regex's group in all three ways, and no field's name starts like these. */
	const char *digits = name + (*name == '$' || *name == '\\');
	if (digits == name && !strchr("0123456789", *name))
		return 0;
	*kind = KEY_REGEX_GROUP;
	*regex_group = (unsigned)(*digits - '0');
	if (*regex_group < 1 || *regex_group > PATTERN_MAX_KEY_GROUP || digits[1])
		return error_set(err, EINVAL,
				 "group_by has no key %s; a regex's groups are $1 to $%d", name,
				 PATTERN_MAX_KEY_GROUP);
	return 0;
}

static int add_key(struct group_by *by, const char *name, size_t length, struct error *err)
{
	if (by->count == GROUP_BY_MAX_KEYS)
		return error_set(err, EINVAL, "group_by may have at most %d keys",
				 GROUP_BY_MAX_KEYS);

	__typeof__(by->keys[0]) *key = &by->keys[by->count];
	if (!text_format(key->name, sizeof(key->name), "%.*s", (int)length, name))
		return error_set(err, EINVAL, "a key of group_by is longer than %d bytes",
				 GROUP_BY_NAME_BYTES - 1);
	for (size_t i = 0; i < by->count; i++)
		if (text_equal(by->keys[i].name, key->name))
			return error_set(err, EINVAL, "group_by has %s twice; remove one",
					 key->name);

	int rc = read_kind(key->name, &key->kind, &key->regex_group, err);
	if (rc < 0)
		return rc;
	by->kinds |= 1U << key->kind;
	by->regex_groups |= key->kind == KEY_REGEX_GROUP ? 1U << key->regex_group : 0;
	by->count++;
	return 0;
}

int group_by_read(struct group_by *out, const char *list, struct error *err)
{
	*out = (struct group_by){ 0 };
	for (const char *at = list; at && *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
		int rc = add_key(out, at, strcspn(at, ", "), err);
		if (rc < 0)
			return rc;
	}
	return list && !out->count ? error_set(err, EINVAL, "group_by names no key") : 0;
}

bool counter_groups_lines(const struct counter *c)
{
	struct group_by by;
	if (!c->group_by)
		return false;
	if (text_equal(c->tracepoint, "ftrace/print"))
		return true;
	return c->regex &&
	       (!c->tracepoint || (group_by_read(&by, c->group_by, NULL) == 0 && by.regex_groups));
}
