#include "daemon/system/probes/static_probe.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/system/probes/static_operand.h"
#include "daemon/system/probes/user_function.h"
#include "events/catalogue/group_by.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_ARGUMENTS 12 /* as in <sys/sdt.h> */
#define TEXT_SUFFIX "_str"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Field 2n is argN, and field 2n + 1 is argN_str. */
#define FIELD_COUNT (2 * MAX_ARGUMENTS)

struct field_name {
	char text[16];
};

static struct field_name field_name(unsigned field)
{
	struct field_name name;
	text_format(name.text, sizeof(name.text), "arg%u%s", field / 2,
		    field % 2 ? TEXT_SUFFIX : "");
	return name;
}

/* 0 for any other word. */
static uint32_t field_bit(const char *word, size_t length)
{
	for (unsigned field = 0; field < FIELD_COUNT; field++) {
		struct field_name name = field_name(field);
		if (strlen(name.text) == length && memcmp(name.text, word, length) == 0)
			return UINT32_C(1) << field;
	}
	return 0;
}

static uint32_t fields_in_filter(const char *at)
{
	uint32_t fields = 0;
	while (at && *at) {
		size_t length = strspn(at, WORD_CHARACTERS);
		fields |= field_bit(at, length);
		if (*at == '"' || *at == '\'')
			at = strchr(at + 1, *at);
		if (at)
			at += length ? length : 1;
	}
	return fields;
}

static int want_field(const char *name, uint32_t *fields, struct error *err)
{
	uint32_t bit = field_bit(name, strlen(name));
	*fields |= bit;
	if (bit || text_starts_with(name, "common_") || text_equal(name, "__probe_ip"))
		return 0;
	return error_set(err, EINVAL,
			 "a static probe has no field \"%s\"; its arguments are arg0, arg1 and so "
			 "on, and arg0" TEXT_SUFFIX " is the text that arg0 points to",
			 name);
}

static int find_wanted(const struct counter *counter, uint32_t *fields, struct error *err)
{
	struct group_by by;
	*fields = fields_in_filter(counter->filter);
	int rc = group_by_read(&by, counter->group_by, err);
	for (size_t i = 0; rc == 0 && i < by.count; i++)
		if (by.keys[i].kind == KEY_FIELD)
			rc = want_field(by.keys[i].name, fields, err);
	return rc == 0 && counter->arg ? want_field(counter->arg, fields, err) : rc;
}

/* A logged record has every argument that can be had. */
static int describe_site(struct static_probe *p, struct static_uprobe *u, uint32_t wanted,
			 bool is_logged, const char **types, struct error *err)
{
	size_t count = static_argument_count(u->site->arguments);
	u->fields = *types = "";
	for (unsigned field = 0; field < FIELD_COUNT; field++) {
		bool is_needed = wanted >> field & 1;
		if (!is_needed && !(is_logged && field % 2 == 0 && field / 2 < count))
			continue;

		struct probe_fetch fetch;
		struct field_name name = field_name(field);
		struct error *why = is_needed ? err : &p->unlogged;
		int rc =
			static_argument_fetch(&fetch, &p->file, u->site, field / 2, field % 2, why);
		if (rc < 0) {
			error_prefix(why, "%s cannot be read at 0x%" PRIx64, name.text,
				     u->site->address);
			if (is_needed)
				return rc;
			continue;
		}
		u->fields = arena_printf(&p->arena, "%s %s=%s:%s", u->fields, name.text,
					 fetch.place, fetch.type);
		*types = arena_printf(&p->arena, "%s%u%s,", *types, field, fetch.type);
	}
	return 0;
}

static int describe_sites(struct static_probe *p, const struct counter *counter, struct error *err)
{
	const char *variants[ROUTE_MAX_VARIANTS + 1];
	uint32_t wanted;
	p->uprobes = arena_alloc(&p->arena, p->sites.all.count, sizeof(*p->uprobes));
	int rc = p->uprobes ? find_wanted(counter, &wanted, err) : error_no_memory(err);

	for (size_t i = 0; rc == 0 && i < p->sites.all.count; i++) {
		struct static_uprobe *u = &p->uprobes[i];
		u->site = &p->sites.all.items[i];
		rc = describe_site(p, u, wanted, counter->log != LOG_RECORDS_NO,
				   &variants[p->variant_count], err);
		while (strcmp(variants[u->variant], variants[p->variant_count]) != 0)
			u->variant++;
		p->variant_count += u->variant == p->variant_count;
		if (rc == 0 && p->variant_count > ROUTE_MAX_VARIANTS)
			rc = error_set(err, E2BIG,
				       "its arguments have more than %d sets of types; use fewer",
				       ROUTE_MAX_VARIANTS);
	}
	return rc == 0 && p->arena.failed ? error_no_memory(err) : rc;
}

int static_probe_open(struct static_probe *p, const struct counter *counter, struct error *err)
{
	const char *binary = counter->function + strlen(STATIC_PROBE_PREFIX);
	const char *probe = memrchr(binary, ':', (size_t)(strrchr(binary, ':') - binary));
	char path[PATH_MAX];
	*p = (struct static_probe){ .fd = -1 };
	if (!probe || probe == binary)
		return error_set(err, EINVAL, "%s must have the form usdt:BINARY:PROVIDER:NAME",
				 counter->function);
	text_format(path, sizeof(path), "%.*s", (int)(probe++ - binary), binary);

	p->fd = user_binary_open(path, p->path, err);
	if (p->fd < 0)
		return p->fd;
	if (!elf_file_open(&p->file, p->fd))
		return error_set(err, EINVAL, "%s is not a program or a library", path);
	int rc = user_binary_check(p->file.header.e_machine, path, err);
	if (rc < 0)
		return rc;

	rc = static_sites_find(&p->sites, &p->file, probe, err);
	if (rc == 0)
		rc = describe_sites(p, counter, err);
	if (rc < 0)
		error_prefix(err, "%s", path);
	return rc;
}

void static_probe_close(struct static_probe *p)
{
	free(p->sites.all.items);
	arena_free(&p->arena);
	elf_file_close(&p->file);
	file_close(&p->fd);
}
