/*
 * The copy loses its name before it gets its content, and lives on in the shell's descriptors. So
 * the kernel removes it, also after a broken link or a kill.
 */
#include "host/client/daemon_copy.h"

#include <elf.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "host/client/remote_shell.h"
#include "host/text/number.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

#define FOLDER_VARIABLE "GAVIAL_BOARD_BINARIES"
#define LIMIT_PROGRAM_BYTES (256U << 20)
#define COPY "/proc/$$/fd/3"

struct architecture {
	const char *pattern; /* for `uname -m` */
	const char *name;    /* as scripts/cross-build has it */
	uint8_t elf_machine; /* 0 for one that it does not know */
};

static const struct architecture architectures[] = {
	{ "aarch64", "arm64", EM_AARCH64 },
	{ "armv[78]l", "armhf", EM_ARM },
	{ "x86_64", "x86-64", EM_X86_64 },
};

/*
 * Takes the first folder that lets a program run, and has room for $n bytes. mkdir fails if the
 * name is taken, so nobody else can have a hand in the file.
 */
static const char make_file[] =
	"d=; trap 'rm -rf \"$d\"; exit 1' HUP INT PIPE TERM; "
	"for p in \"${TMPDIR:-/tmp}\" /tmp /data/local/tmp /dev/shm /run /var/tmp \"$HOME\"; do "
	"  d=$p/gavial-$mark; f=$d/gatord; ok=; "
	"  (umask 077 && mkdir \"$d\") || continue; "
	"  echo exit >\"$f\" && chmod 700 \"$f\" && \"$f\" && "
	"    dd if=/dev/zero of=\"$f\" bs=65536 count=$((n / 65536 + 1)) && "
	"    exec 4>\"$f\" 3<\"$f\" && ok=1; "
	"  rm -rf \"$d\"; "
	"  [ -z \"$ok\" ] || break; "
	"done 2>/dev/null; "
	"trap - HUP INT PIPE TERM; [ -n \"$ok\" ]";

/* Many a BusyBox has no `head -c`. A read may be short, so dd is repeated until all has come. */
static const char fill_file[] =
	"have=0; while [ $have -lt $n ]; do "
	"  dd bs=4096 count=$(((n - have + 4095) / 4096)) >&4 2>/dev/null && "
	"    now=$(($(wc -c <" COPY "))) && [ $now -gt $have ] || "
	"    { echo 'the copy of gatord could not be written' >&2; exit 1; }; "
	"  have=$now; "
	"done; exec 4>&-";

static int ask_architecture(struct remote_shell *sh, struct architecture *out, char *machine,
			    size_t size, struct error *err)
{
	int rc = remote_shell_run(sh, "uname -m", err);
	if (rc < 0)
		return rc;
	const char *reply = buffer_text(&sh->reply);
	size_t length = strspn(reply, "abcdefghijklmnopqrstuvwxyz0123456789_");
	if (!length || !text_equal(reply + length, "\n") ||
	    !text_format(machine, size, "%.*s", (int)length, reply))
		return error_set(err, EPROTO, "%s did not name its architecture with `uname -m`",
				 sh->cli->target);

	*out = (struct architecture){ .name = machine };
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (fnmatch(architectures[i].pattern, machine, 0) == 0)
			*out = architectures[i];
	return 0;
}

static int find_program(char path[PATH_MAX], const struct architecture *a, const char *target,
			struct error *err)
{
	const char *chosen = getenv(FOLDER_VARIABLE);
	char top[PATH_MAX] = "";
	if (chosen && *chosen) {
		text_format(path, PATH_MAX, "%s/gatord-%s", chosen, a->name);
	} else {
		/* gavial is PREFIX/bin/gavial, or build/gavial in the source tree. */
		transport_own_folder(top);
		*(strrchr(top, '/') ? strrchr(top, '/') : top) = '\0';
		text_format(path, PATH_MAX, "%s/build-%s/gatord", top, a->name);
		if (access(path, F_OK) < 0)
			text_format(path, PATH_MAX, "%s/lib/gavial/gatord-%s", top, a->name);
	}
	if (access(path, F_OK) == 0)
		return 0;

	error_format(err, 0, "%s needs a static gatord for %s, and there is no %s", target, a->name,
		     path);
	if (!chosen || !*chosen)
		error_append(err, " or %s/build-%s/gatord", top, a->name);
	if (a->elf_machine)
		error_append(err, "; make one with `scripts/cross-build %s` in Gavial's source",
			     a->name);
	else
		error_append(err, "; see \"Cross-builds\" in install.md");
	error_append(err, ". " FOLDER_VARIABLE " names the folder that has gatord-%s", a->name);
	return -ENOENT;
}

/* A shell would take a program of another architecture for a script. */
static int read_program(struct buffer *out, const struct architecture *a, const char *target,
			struct error *err)
{
	char path[PATH_MAX];
	int rc = find_program(path, a, target, err);
	if (rc == 0)
		rc = file_read(path, LIMIT_PROGRAM_BYTES, out, err);
	if (rc == 0 &&
	    (out->length < sizeof(Elf32_Ehdr) || memcmp(out->data, ELFMAG, SELFMAG) != 0 ||
	     (a->elf_machine && out->data[offsetof(Elf32_Ehdr, e_machine)] != a->elf_machine)))
		return error_set(err, ENOEXEC, "%s is not a program for %s, which %s needs", path,
				 a->name, target);
	return rc;
}

static int send_program(struct remote_shell *sh, const struct buffer *program, struct error *err)
{
	struct buffer script = { 0 };
	buffer_printf(&script, "n=%zu; mark=%s; %s", program->length, sh->mark, make_file);
	int rc = script.failed ? error_no_memory(err)
			       : remote_shell_run(sh, buffer_text(&script), err);
	buffer_free(&script);
	if (rc == REMOTE_SHELL_FAILED)
		return error_set(err, ENOSPC,
				 "%s has no place for a copy of gatord: $TMPDIR, /tmp, "
				 "/data/local/tmp, /dev/shm, /run, /var/tmp and $HOME are each "
				 "missing, read-only, noexec or have less than %s free",
				 sh->cli->target, number_bytes(program->length).text);
	return rc < 0 ? rc : remote_shell_feed(sh, fill_file, program, err);
}

int daemon_copy_open(struct transport *t, const struct cli *cli, struct error *err)
{
	struct remote_shell sh;
	struct architecture architecture;
	struct buffer program = { 0 }, command = { 0 };
	char machine[32];

	/* The subshell keeps the descriptor from gatord, and so from COMMAND. */
	buffer_add_text(&command, "(exec 3<&-; ");
	int rc = transport_write_command(&command, cli, COPY, err);
	buffer_add_text(&command, ")");
	if (rc < 0) {
		buffer_free(&command);
		return rc;
	}

	rc = remote_shell_open(&sh, cli, UINT64_MAX, err);
	if (rc == 0)
		rc = ask_architecture(&sh, &architecture, machine, sizeof(machine), err);
	if (rc == 0)
		rc = read_program(&program, &architecture, cli->target, err);
	if (rc == 0)
		rc = send_program(&sh, &program, err);
	if (rc >= 0)
		rc = command.failed ? error_no_memory(err)
				    : remote_shell_hand_over(&sh, buffer_text(&command), t, err);
	remote_shell_close(&sh);
	buffer_free(&program);
	buffer_free(&command);
	return rc;
}
