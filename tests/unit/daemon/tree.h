/* tree.h: a temporary folder that stands in for /, with a made-up sys/ and proc/. */
#pragma once

struct tree {
	char root[64];
};

/* Both return 0 or -1, as cmocka's set-up and tear-down do. */
int tree_make(struct tree *t);
int tree_remove(const struct tree *t);

/* Makes the folders too. A file that exists is rewritten in place, so open descriptors see it. */
void tree_put(const struct tree *t, const char *name, const char *text);
