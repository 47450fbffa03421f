#include "daemon/modes/crash/boot.h"

#include <sys/utsname.h>

#include "daemon/modes/crash/notes.h"
#include "daemon/system/machine/build_id.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define BOOT_FILE "boot"
#define BOOT_ID "/proc/sys/kernel/random/boot_id"

static int describe_build(struct boot *b, struct error *err)
{
	struct utsname u = { 0 };
	struct buffer id = { 0 }, text = { 0 };
	(void)uname(&u);
	int rc = build_id_read(KERNEL_NOTES, &id, err);

	buffer_printf(&text, "%s %s%s", u.release, u.version, id.length ? ", build id " : "");
	for (size_t i = 0; i < id.length; i++)
		buffer_printf(&text, "%02x", id.data[i]);
	text_format(b->build, sizeof(b->build), "%s", buffer_text(&text));
	if (text.failed)
		rc = error_no_memory(err);
	buffer_free(&text);
	buffer_free(&id);
	return rc == -ENOENT ? 0 : rc;
}

int boot_read(struct boot *b, struct error *err)
{
	uint64_t now_ns = clock_now_ns();
	*b = (struct boot){ .realtime_ns = clock_read_ns(CLOCK_REALTIME) - now_ns,
			    .boottime_ns = clock_read_ns(CLOCK_BOOTTIME) - now_ns,
			    .monotonic_ns = clock_read_ns(CLOCK_MONOTONIC) - now_ns };
	int rc = file_read_line(BOOT_ID, b->id, sizeof(b->id));
	return rc < 0 ? error_errno(err, -rc, "cannot read " BOOT_ID) : describe_build(b, err);
}

int boot_save(const struct boot *b, const char *dir, struct error *err)
{
	struct notes n = { 0 };
	notes_put(&n, b->id, "id");
	notes_put(&n, b->build, "build");
	notes_put_number(&n, b->realtime_ns, "realtime_ns");
	notes_put_number(&n, b->boottime_ns, "boottime_ns");
	notes_put_number(&n, b->monotonic_ns, "monotonic_ns");
	int rc = notes_save(&n, dir, BOOT_FILE, err);
	notes_free(&n);
	return rc;
}

int boot_load(struct boot *b, const char *dir, struct error *err)
{
	struct notes n;
	int rc = notes_load(&n, dir, BOOT_FILE, err);
	*b = (struct boot){ .realtime_ns = notes_number(&n, "realtime_ns"),
			    .boottime_ns = notes_number(&n, "boottime_ns"),
			    .monotonic_ns = notes_number(&n, "monotonic_ns") };
	text_format(b->id, sizeof(b->id), "%s", notes_text(&n, "id"));
	text_format(b->build, sizeof(b->build), "%s", notes_text(&n, "build"));
	notes_free(&n);
	return rc;
}
