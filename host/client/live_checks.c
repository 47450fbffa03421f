#include "host/client/live_checks.h"

#include <string.h>

#include "host/client/live_state.h"

/* The daemon is silent while it makes five captures. */
#define TIMEOUT_FACTOR 5

int live_checks(struct live *l, struct checks_document *out, struct error *err)
{
	*out = (struct checks_document){ 0 };
	if (!live_is_extended(l))
		return error_set(err, ENOTSUP, "it is not Gavial's, or runs with --protocol 23");

	struct buffer xml = { 0 };
	l->link.timeout_ns *= TIMEOUT_FACTOR;
	int rc = link_request(&l->link, &(struct request){ .type = REQUEST_DOCTOR }, &xml, err);
	l->link.timeout_ns /= TIMEOUT_FACTOR;
	if (rc == -EREMOTEIO && strstr(err->text, "must be one of"))
		rc = error_set(err, ENOTSUP, "it is older than this gavial, and has no checks");
	if (rc == 0)
		rc = checks_read(out, "the daemon's checks", xml.data, xml.length, err);
	buffer_free(&xml);
	return rc;
}
