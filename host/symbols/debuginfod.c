#include "host/symbols/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "support/text.h"

typedef void *begin_function(void);
typedef void end_function(void *client);
/* With a length of 0, the id is text. */
typedef int find_function(void *client, const char *id, int length, char **path);

/* Linking it would make every command load libcurl and its thirty libraries. */
static void load(struct debuginfod *d)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	d->is_tried = true;
	if (!servers || !*text_skip_space(servers))
		return;
	d->library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
	begin_function *begin =
		d->library ? (begin_function *)dlsym(d->library, "debuginfod_begin") : NULL;
	d->client = begin ? begin() : NULL;
	d->lacks_library = !begin;
}

int debuginfod_fetch(struct debuginfod *d, enum debuginfod_part part, const char *build_id)
{
	static const char *const names[] = { [DEBUGINFOD_PROGRAM] = "debuginfod_find_executable",
					     [DEBUGINFOD_SYMBOLS] = "debuginfod_find_debuginfo" };
	if (!d->is_tried)
		load(d);
	if (!d->client)
		return -1;
	int fd = ((find_function *)dlsym(d->library, names[part]))(d->client, build_id, 0, NULL);
	return fd < 0 ? -1 : fd;
}

void debuginfod_release(struct debuginfod *d)
{
	if (d->client)
		((end_function *)dlsym(d->library, "debuginfod_end"))(d->client);
	if (d->library)
		dlclose(d->library);
}
