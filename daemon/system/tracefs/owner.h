/*
 * owner.h: whether the daemon that made an instance or a probe still runs. Their names hold its
 * pid, which means nothing in another pid namespace. So it also locks the byte of that number in a
 * file of tracefs, which all namespaces share.
 */
#pragma once

#include <stdbool.h>

/* Returns a descriptor of that file, or -1. */
int owner_open_lock_file(const char *dir);

/* Take it before making anything. Returns a descriptor that holds the lock until closed, or -1. */
int owner_lock(const char *dir);

/* digits is what follows the prefix in a name. */
bool owner_lives(const char *dir, const char *digits);
