/*
 * rescue.h: moves the pages that the reserved memory holds into a folder, one file for each CPU.
 *
 * The kernel gives a page only by taking it out of the ring, so nothing is read unless the disk has
 * room, and each page goes straight to its file. A rescue that was interrupted is taken up where it
 * stopped, behind a page of zeros.
 */
#pragma once

#include "daemon/modes/crash/reserved.h"

/* Returns 1 when the folder holds pages and the rings hold no more; 0 if neither had any. */
int rescue_pages(const struct reserved *r, const char *dir, struct error *err);

/* Appends one CPU's pages, if it had any. */
int rescue_read(const char *dir, unsigned cpu, struct buffer *pages, struct error *err);
