#include "protocol/documents/current_config.h"

#include "support/xml/writer.h"

void current_config_write(const struct current_config *c, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	/* This document alone has a newline where the others have a declaration. */
	buffer_add_byte(out, '\n');
	xml_open(&w, "current_config");
	xml_putf(&w, "pid", "%d", (int)c->pid);
	xml_putf(&w, "uid", "%u", (unsigned)c->uid);

	xml_open(&w, "state");
	xml_put_bool(&w, "is_system_wide", c->is_system_wide);
	xml_put_bool(&w, "is_waiting_on_command", c->is_waiting_on_command);
	xml_put(&w, "wait_for_process", c->wait_for_process);
	xml_put(&w, "capture_working_directory", c->working_directory);
	xml_close(&w, "state");

	if (c->pid_count) {
		xml_open(&w, "pids_to_capture");
		for (size_t i = 0; i < c->pid_count; i++) {
			xml_open(&w, "pid");
			xml_putf(&w, "value", "%d", (int)c->pids[i]);
			xml_close(&w, "pid");
		}
		xml_close(&w, "pids_to_capture");
	}
	xml_close(&w, "current_config");
}
