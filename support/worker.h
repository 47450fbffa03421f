/* worker.h: a named thread. All zero is one that does not run. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "support/error.h"

struct worker {
	pthread_t thread;
	bool running;
};

/* name has at most 15 characters. The thread inherits the caller's signal mask and priority. */
int worker_start(struct worker *w, const char *name, void *(*run)(void *argument), void *argument,
		 struct error *err);

/* Waits for the thread to return. Does nothing if it never started, or has been joined. */
void worker_join(struct worker *w);
