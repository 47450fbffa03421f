/*
 * notes.h: named texts that one boot leaves on disk for the next. In the file, each name and each
 * text ends with a NUL. All zero is empty.
 */
#pragma once

#include "support/buffer.h"
#include "support/string_map.h"

/* `failed` of the bytes also stands for the map. */
struct notes {
	struct buffer bytes;
	struct string_map places; /* from a name to the offset of its text */
};

/* Each takes a note's name in the manner of printf(). */
void notes_put(struct notes *n, const char *text, const char *name, ...) PRINTF_LIKE(3, 4);
void notes_put_number(struct notes *n, uint64_t number, const char *name, ...) PRINTF_LIKE(3, 4);

/* "" and 0 for a note that is not there. A text is valid until the next note is put. */
const char *notes_text(const struct notes *n, const char *name, ...) PRINTF_LIKE(2, 3);
uint64_t notes_number(const struct notes *n, const char *name, ...) PRINTF_LIKE(2, 3);

/* Replaces the file in one step, and waits for the disk. */
int notes_save(const struct notes *n, const char *dir, const char *file, struct error *err);

/* -EPROTO if the file is damaged, or of another version. Call notes_free() either way. */
int notes_load(struct notes *n, const char *dir, const char *file, struct error *err);

void notes_free(struct notes *n);
