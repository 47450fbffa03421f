/*
 * remote_shell.h: runs scripts, one at a time, in an `sh` on an ssh:// or adb:// target. They are
 * written for any POSIX shell, BusyBox's and Android's among them.
 */
#pragma once

#include "host/client/transport.h"

#define REMOTE_SHELL_FAILED 1

struct remote_shell {
	const struct cli *cli;
	struct transport transport;
	char mark[17];	     /* ends each script's output; no file can foresee it */
	struct buffer reply; /* the last script's output, unless that went to a file */
};

/* The user gets login_ns to type a password. Call remote_shell_close() either way. */
int remote_shell_open(struct remote_shell *sh, const struct cli *cli, uint64_t login_ns,
		      struct error *err);
void remote_shell_close(struct remote_shell *sh);

/*
 * Returns 0, REMOTE_SHELL_FAILED if the script's status was not 0, or a negative errno after which
 * the shell is of no more use. A stop signal gives -EINTR. The script has no input.
 */
int remote_shell_run(struct remote_shell *sh, const char *script, struct error *err);

/* The same, with the output written to fd. Lowers *allowance_bytes, and fails when that is spent.
 */
int remote_shell_save(struct remote_shell *sh, const char *script, int fd,
		      uint64_t *allowance_bytes, struct error *err);

/* The same for a script that reads all of `input`, and not a byte more. */
int remote_shell_feed(struct remote_shell *sh, const char *script, const struct buffer *input,
		      struct error *err);

/* Starts a last script, whose input and output are then the transport's. Moves that to *out. */
int remote_shell_hand_over(struct remote_shell *sh, const char *script, struct transport *out,
			   struct error *err);

/* Appends "NAME=VALUE; ", in which the value stays text whatever it holds. */
void remote_shell_assign(struct buffer *script, const char *name, const char *value);
