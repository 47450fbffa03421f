#include "daemon/output/metrics/library.h"

#include <dlfcn.h>

#define SONAME "libmicrohttpd.so.12"

int library_load(struct library *l, struct error *err)
{
	void *handle = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
	if (!handle)
		return error_set(err, ENOENT, "%s; install libmicrohttpd", dlerror());

	unsigned missing = 0;
#define LOOK_UP(name) missing += !(l->name = (__typeof__(l->name))dlsym(handle, "MHD_" #name));
	LIBRARY_FUNCTIONS(LOOK_UP)
	return missing ? error_set(err, ENOSYS, SONAME " lacks functions that gatord needs") : 0;
}
