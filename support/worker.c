#include "support/worker.h"

int worker_start(struct worker *w, const char *name, void *(*run)(void *argument), void *argument,
		 struct error *err)
{
	int rc = pthread_create(&w->thread, NULL, run, argument);
	if (rc)
		return error_errno(err, rc, "cannot start the thread %s", name);
	w->running = true;
	/* The name is only for people who look at a trace. */
	(void)pthread_setname_np(w->thread, name);
	return 0;
}

void worker_join(struct worker *w)
{
	if (w->running)
		pthread_join(w->thread, NULL);
	w->running = false;
}
