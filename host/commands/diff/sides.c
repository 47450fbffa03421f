/* From the operands to the captures of each side. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "host/commands/diff/comparison.h"
#include "protocol/folder.h"
#include "support/text.h"

#define SEPARATOR "vs"
#define LIMIT_CAPTURES 1000

static int add_capture(struct diff_comparison *c, const char *folder, struct error *err)
{
	if (c->runs.count == LIMIT_CAPTURES)
		return error_set(err, EINVAL, "there are more than %d captures; name fewer",
				 LIMIT_CAPTURES);
	return array_push(&c->runs, (struct diff_run){ .folder = folder }) &&
			       !sheet_failed(&c->sheet)
		       ? 0
		       : error_no_memory(err);
}

static int is_capture(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && text_ends_with(entry->d_name, ".apc");
}

/* A folder that is no capture stands for the captures in it. Anything else is for the reader. */
static int add_operand(struct diff_comparison *c, const char *path, struct error *err)
{
	struct arena *arena = &c->sheet.arena;
	struct dirent **entries = NULL;
	int count = access(arena_printf(arena, "%s/" FOLDER_CAPTURED, path), F_OK) == 0
			    ? 0
			    : scandir(path, &entries, is_capture, versionsort);
	if (count < 0 && errno == ENOMEM)
		return error_no_memory(err);

	int rc = count > 0 ? 0 : add_capture(c, path, err);
	for (int i = 0; i < count; i++) {
		if (rc == 0)
			rc = add_capture(c,
					 arena_printf(arena, "%s%s%s", path,
						      text_ends_with(path, "/") ? "" : "/",
						      entries[i]->d_name),
					 err);
		free(entries[i]);
	}
	free(entries);
	return rc;
}

/* A capture that is counted twice would make its side look steadier than it is. */
static int check_repeats(struct diff_comparison *c, struct error *err)
{
	struct stat *seen = arena_alloc(&c->sheet.arena, c->runs.count, sizeof(*seen));
	if (!seen)
		return error_no_memory(err);
	for (size_t i = 0; i < c->runs.count; i++) {
		const char *folder = c->runs.items[i].folder;
		if (stat(folder, &seen[i]) < 0 &&
		    stat(arena_printf(&c->sheet.arena, "%s.apc", folder), &seen[i]) < 0)
			continue;
		for (size_t j = 0; j < i; j++) {
			if (seen[j].st_dev != seen[i].st_dev || seen[j].st_ino != seen[i].st_ino)
				continue;
			if ((i < c->before_count) == (j < c->before_count))
				return error_set(err, EINVAL, "%s is named twice on one side",
						 folder);
			comparison_warn(c, "%s is on both sides", folder);
		}
	}
	return 0;
}

int comparison_name_sides(struct diff_comparison *c, char *const *operands, size_t count,
			  struct error *err)
{
	size_t separators = 0, after = 1;
	for (size_t i = 0; i < count; i++) {
		if (text_equal(operands[i], SEPARATOR)) {
			separators++;
			after = i;
		}
	}
	if (separators ? separators > 1 || !after || after == count - 1 : count != 2)
		return error_set(err, EINVAL,
				 "name two captures, or several with \"" SEPARATOR
				 "\" between the sides");

	int rc = 0;
	for (size_t i = 0; rc == 0 && i < count; i++) {
		if (i == after)
			c->before_count = c->runs.count;
		if (i != after || !separators)
			rc = add_operand(c, operands[i], err);
	}
	return rc < 0 ? rc : check_repeats(c, err);
}
