/* remote_files.h: the files of an ssh:// or adb:// target, as a source of symbols. */
#pragma once

#include "host/client/remote_shell.h"
#include "host/symbols/symbol_cache.h"

/* All zero is closed. Do not copy it. */
struct remote_files {
	const struct cli *cli;
	struct file_source source;
	struct remote_shell shell;
	bool is_tried;
	bool is_lost;
	uint64_t allowance_bytes;
};

/*
 * NULL for another kind of target, and with --no-fetch. It logs in when a file is first asked for,
 * and warns if that fails.
 */
const struct file_source *remote_files_open(struct remote_files *f, const struct cli *cli);
void remote_files_close(struct remote_files *f);
