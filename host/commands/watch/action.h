/* action.h: a shell command that is run now and then, with its details in the environment. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

#include "support/log.h"

/* Set the first three members, and zero the rest. */
struct action {
	const char *command;
	const struct log *log; /* for its failures */
	bool output_to_stderr; /* keeps our own standard output pure */
	pid_t pid;
};

/*
 * Starts the command. Each member of `details` becomes the variable GAVIAL_<NAME>, and each member
 * of its "fields" GAVIAL_FIELD_<NAME>, in capitals. A null is left out.
 */
void action_start(struct action *a, json_t *details);

/* Collects the command if it has ended. */
bool action_is_running(struct action *a);

/* Waits for its end. If our standard output is lost, it has only a second more. */
void action_wait(struct action *a);
