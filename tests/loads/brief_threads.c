/* brief_threads.c: 3,000 threads, 50 at a time. Thread N advises on offset N, and ends. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#define THREADS 3000
#define AT_ONCE 50

static void *advise(void *offset)
{
	(void)posix_fadvise(-1, *(off_t *)offset, 0, 0);
	sched_yield();
	return NULL;
}

int main(void)
{
	pthread_t threads[AT_ONCE];
	off_t offsets[AT_ONCE];
	for (off_t done = 0; done < THREADS;) {
		for (int i = 0; i < AT_ONCE; i++) {
			offsets[i] = ++done;
			if (pthread_create(&threads[i], NULL, advise, &offsets[i]))
				return 1;
		}
		for (int i = 0; i < AT_ONCE; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
