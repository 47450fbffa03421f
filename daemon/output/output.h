/* output.h: all that lies between one capture's sinks and its host or folder. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/output/host_link.h"
#include "daemon/output/local_folder.h"
#include "daemon/output/receiver.h"
#include "daemon/system/machine/machine.h"
#include "support/child.h"

/* All borrowed. Give either a host or a folder. */
struct output_config {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	const struct capture_host *host;
	const struct capture_folder *folder;
	int signal_fd;
	int stop_fd;	      /* a latch, set when the output wants the capture to end */
	const char *log_path; /* the log that goes with the capture; or NULL */
	const struct log *log;
};

struct output;

/* Makes no thread and no folder, so the caller may still fork. A host can be told of a failure. */
int output_open(struct output **out, const struct output_config *config, struct error *err);

/* Makes the folder, or listens to the host, and starts the sender. */
int output_start(struct output *o, struct error *err);

/* Valid from output_start() to output_close(). */
const struct receiver *output_receiver(const struct output *o);

/* Tells a host that the capture is waiting for its process. */
void output_announce_wait(struct output *o);

/* While it is paused, what the sinks get is only queued. */
void output_pause(struct output *o, bool paused);

/* Waits until all that the sinks have been given is written. For a replay, which must not run
 * ahead. */
int output_sync(struct output *o, struct error *err);

/* Start and end the relay of a host's command: see command_relay.h. */
int output_relay_command(struct output *o, const int pipe_fds[2], struct error *err);
void output_end_command(struct output *o, const struct command_result *result);

/* For a replay: from now on, a host that takes no data is given up, as at a capture's end. */
void output_hurry(struct output *o);

/* For a replay: as encoder_set_width(). */
void output_set_width(struct output *o, uint64_t from_ns, uint64_t width_ns);

/* Whether output_publish() would replace an earlier capture. */
bool output_has_predecessor(const struct output *o);

/* Gives a folder its final name. One that never gets it is removed. */
int output_publish(struct output *o, struct error *err);

bool output_one_shot_is_full(struct output *o);

/*
 * Delivers what is left, the log and any failure. Takes the capture's result so far, and returns
 * the final one; the first failure counts.
 */
int output_finish(struct output *o, int rc, struct error *err);

/* Waits until a host has everything. Accepts NULL. */
void output_close(struct output *o);
