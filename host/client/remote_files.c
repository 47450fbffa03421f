#include "host/client/remote_files.h"

#include <stdlib.h>
#include <string.h>

#include "host/cli/target_address.h"
#include "support/clock.h"
#include "support/text.h"

/* What a target can make one run store. */
#define LIMIT_FILE_BYTES (UINT64_C(1) << 30)
#define LIMIT_ALL_BYTES (UINT64_C(4) << 30)

#define LOST "it could not be fetched"

/*
 * Any user of the target can choose what a path in a capture leads to. A device, a FIFO or a file
 * such as trace_pipe, whose size is 0, is never opened; and only programs are fetched.
 */
#define IS_FILE "[ -f \"$f\" ] && [ -s \"$f\" ] && [ -r \"$f\" ]"
#define IS_PROGRAM "case $(dd bs=4 count=1 <\"$f\") in ?ELF) ;; *) false;; esac"
#define IS_NO_LINK "[ ! -L \"$f\" ]"
#define DESCRIBE                                              \
	"echo $(stat -L -c '%s %i %Z' \"$f\" && date +%s && " \
	"cat /proc/sys/kernel/random/boot_id && stat -L -c %z \"$f\")"

/* Returns as remote_shell_run(). The output goes to fd, unless that is -1. */
static int run(struct remote_files *f, const char *path, const char *action, int fd)
{
	if (f->is_lost)
		return -EPIPE;

	struct error err;
	struct buffer script = { 0 };
	remote_shell_assign(&script, "f", path);
	buffer_printf(&script, "{ %s; } 2>/dev/null", action);
	int rc = f->is_tried ? 0 : remote_shell_open(&f->shell, f->cli, f->cli->timeout_ns, &err);
	f->is_tried = true;
	if (rc == 0 && script.failed)
		rc = error_no_memory(&err);
	else if (rc == 0 && fd < 0)
		rc = remote_shell_run(&f->shell, buffer_text(&script), &err);
	else if (rc == 0)
		rc = remote_shell_save(&f->shell, buffer_text(&script), fd, &f->allowance_bytes,
				       &err);
	buffer_free(&script);
	if (rc < 0) {
		log_warn(&f->cli->log, "no more symbols are fetched: %s", err.text);
		remote_shell_close(&f->shell);
		f->is_lost = true;
	}
	return rc;
}

/* A target that has no stat(1) leaves the line empty. Only %z has the fraction of a second. */
static void read_identity(struct target_file *out, char *line)
{
	const char *fraction = strchr(line, '.');
	uint64_t changed_s = 0, part_ns = 0;
	if (fraction && strspn(fraction + 1, "0123456789") == 9)
		part_ns = strtoull(fraction + 1, NULL, 10);

	uint64_t *const numbers[] = { &out->bytes, &out->inode, &changed_s, &out->now_s };
	char *rest, *word = strtok_r(line, " \n", &rest);
	for (size_t i = 0; word && i < ARRAY_SIZE(numbers); i++)
		word = text_to_u64(word, numbers[i]) ? strtok_r(NULL, " \n", &rest) : NULL;
	out->changed_ns = changed_s * NS_PER_S + part_ns;
	out->is_identified = word && text_format(out->boot, sizeof(out->boot), "%s", word);
}

static const char *describe(void *context, const char *path, bool is_program,
			    struct target_file *out)
{
	struct remote_files *f = context;
	int rc = run(f, path,
		     is_program ? IS_FILE " && " IS_PROGRAM " && " DESCRIBE
				: IS_FILE " && " IS_NO_LINK " && " DESCRIBE,
		     -1);
	if (rc != 0)
		return rc < 0 ? LOST : "the target has no such program now, or may not read it";

	char line[256];
	text_format(line, sizeof(line), "%s", buffer_text(&f->shell.reply));
	*out = (struct target_file){ 0 };
	read_identity(out, line);
	if (out->bytes > LIMIT_FILE_BYTES || out->bytes >= f->allowance_bytes)
		return "gavial fetches at most 1 GiB of a file and 4 GiB in all; use --symfs";
	return NULL;
}

static const char *copy(void *context, const char *path, int fd)
{
	return run(context, path, IS_FILE " && cat \"$f\"", fd) != 0 ? LOST : NULL;
}

const struct file_source *remote_files_open(struct remote_files *f, const struct cli *cli)
{
	*f = (struct remote_files){ .cli = cli,
				    .source = { describe, copy, f },
				    .allowance_bytes = LIMIT_ALL_BYTES };
	return target_has_shell(cli->target) && !cli->no_fetch ? &f->source : NULL;
}

void remote_files_close(struct remote_files *f)
{
	if (f->is_tried)
		remote_shell_close(&f->shell);
}
