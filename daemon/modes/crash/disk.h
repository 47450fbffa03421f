/* disk.h: changes to folders that outlast a power cut once the call has returned. */
#pragma once

#include "support/error.h"

/* Waits until the folder's own entries are on the disk. */
int disk_sync(const char *folder, struct error *err);

/* Makes a private folder, unless it is there. */
int disk_make(const char *path, struct error *err);

/* Whatever is at `to` is removed first. */
int disk_move(const char *from, const char *to, struct error *err);

/* With all that it holds. It need not exist. */
int disk_remove(const char *path, struct error *err);
