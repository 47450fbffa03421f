/* wire.h: every constant of the protocol, named once. docs/protocol.md gives the layouts. */
#pragma once

#define WIRE_PROTOCOL 950
#define WIRE_PROTOCOL_PUBLISHED 23
#define WIRE_EXTENSION_VERSION 1

#define WIRE_DEFAULT_PORT 8080
#define WIRE_ANNOTATE_WAKE_PORT 8082
#define WIRE_ANNOTATE_DATA_PORT 8083
#define WIRE_DISCOVERY_PORT 30003
#define WIRE_HOST_SOCKET "streamline-data"
#define WIRE_ANNOTATE_DATA_SOCKET "streamline-annotate"
#define WIRE_ANNOTATE_WAKE_SOCKET "streamline-annotate-parent"

/* Commands and responses alike: one byte of code and four of length, then the body. */
#define WIRE_HEADER_BYTES 5
#define WIRE_MAX_COMMAND_BYTES (1U << 20)
#define WIRE_MAX_RESPONSE_BYTES (256U << 20)
#define WIRE_LOG_PIECE_BYTES 65536U /* the most in one RESPONSE_LOG */

enum wire_command {
	COMMAND_REQUEST_XML = 0,
	COMMAND_DELIVER_XML = 1,
	COMMAND_APC_START = 2,
	COMMAND_APC_STOP = 3,
	COMMAND_DISCONNECT = 4,
	COMMAND_PING = 5,
	COMMAND_EXIT = 6,
	COMMAND_CURRENT_CONFIG = 7,
};

enum wire_response {
	RESPONSE_XML = 1,
	RESPONSE_APC_DATA = 3,
	RESPONSE_ACK = 4,
	RESPONSE_NAK = 5,
	RESPONSE_CURRENT_CONFIG = 6,
	RESPONSE_LOG = 7,
	RESPONSE_ACTIVITY_STARTED = 8,
	RESPONSE_ERROR = 0xff,
};

enum wire_frame {
	FRAME_SUMMARY = 1,
	FRAME_NAME = 3,
	FRAME_COUNTER = 4,
	FRAME_BLOCK_COUNTER = 5,
	FRAME_SCHEDULER = 7,
	FRAME_EXTERNAL = 10,
	FRAME_PERF_ATTRS = 11,
	FRAME_PERF_DATA = 12,
	FRAME_ACTIVITY = 13,
	FRAME_PERF_AUX = 14,
	FRAME_PERF_SYNC = 15,
	FRAME_EXTENSION = 60,	 /* Gavial's own; a plain client never gets one */
	FRAME_COMPACT_PERF = 61, /* the same; only on request, and never in a folder */
	FRAME_COMMAND = 62,	 /* likewise */
};

enum wire_summary_message {
	SUMMARY_CLOCKS = 1,
	SUMMARY_CORE_NAME = 3,
};

enum wire_attrs_message {
	ATTRS_ATTR = 1,
	ATTRS_KEYS = 2,
	ATTRS_FORMAT = 3,
	ATTRS_MAPS = 4,
	ATTRS_COMM = 5,
	ATTRS_OLD_KEYS = 6,
	ATTRS_CPU_ONLINE = 7,
	ATTRS_CPU_OFFLINE = 8,
	ATTRS_KALLSYMS = 9,
	ATTRS_COUNTERS = 10,
	ATTRS_HEADER_PAGE = 11,
	ATTRS_HEADER_EVENT = 12,
	ATTRS_METRIC_KEY = 13,
	ATTRS_KERNEL_BUILD_ID = 14,
	ATTRS_MODULE_BUILD_ID = 15,
};

enum wire_key {
	KEY_TIMESTAMP = 0,
	KEY_THREAD = 1,
	KEY_CORE = 2,
	KEY_FIRST_COUNTER = 4, /* counters take the even keys from here up */
	KEY_CPU_CLOCK = 0x7ffffffd,
	KEY_RING_OWNER = 0x7ffffffe,
	KEY_GROUP_LEADER = 0x7fffffff,
};
