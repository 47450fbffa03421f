/* status.h: gatord's exit statuses. Scripts rely on these numbers. */
#pragma once

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_CAPTURE_STOPPED = 9, /* a signal ended a host's capture, in good order */
	STATUS_KILLED_BASE = 64,    /* plus the signal that killed the capture process */
};
