/* folder_stage.h: the hidden folder where a capture starts, and its move. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "support/error.h"

#define STAGE_PREFIX ".gavial-new-"

struct stage {
	char path[PATH_MAX];   /* the capture's own */
	char hidden[PATH_MAX]; /* empty once published */
	bool replaces;	       /* `path` exists, and the hidden folder is inside it */
	int dir_fd;	       /* the hidden folder, and later the final one */
};

/* Call stage_close() whatever this returns. The caller then locks FOLDER_DATA with flock(). */
int stage_open(struct stage *s, const char *path, struct error *err);
int stage_publish(struct stage *s, struct error *err);

/* Removes the folder unless it was published. */
void stage_close(struct stage *s);

static inline bool stage_is_published(const struct stage *s)
{
	return !s->hidden[0];
}

bool stage_is_capture_file(const char *name);

/* Follows no link and enters no other file system. Returns 0, also if there is none, or -errno. */
int stage_remove_tree(const char *path);
