/*
 * syscall.h: the kernel records a system call's argument as the register that held it, an unsigned
 * long. The call itself sees only what its declared type takes of that, and so do we.
 */
#pragma once

#include "events/decode/format.h"
#include "support/arena.h"

/* Whether the format is that of a syscalls/sys_enter_NAME or sys_exit_NAME event. */
bool syscall_is_event(const struct format *format);

/* Gives an argument, as the format file describes it, the size and sign of its declared type. */
void syscall_type_argument(struct field *field);

/* The whole register, for an argument; any other field as it is. */
struct field syscall_register(const struct field *field);

/*
 * Makes the kernel compare arguments by their declared types: replaces *filter, if need be, by a
 * text in the arena.
 */
int syscall_filter(const struct format *format, const char **filter, struct arena *arena,
		   struct error *err);
