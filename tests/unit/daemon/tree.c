#include "tests/unit/daemon/tree.h"

#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/file.h"
#include "support/text.h"

int tree_make(struct tree *t)
{
	text_format(t->root, sizeof(t->root), "/tmp/gavial-tree-XXXXXX");
	return mkdtemp(t->root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

int tree_remove(const struct tree *t)
{
	return nftw(t->root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void tree_put(const struct tree *t, const char *name, const char *text)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s", t->root, name);
	for (char *slash = path + strlen(t->root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
	file_close(&fd);
}
