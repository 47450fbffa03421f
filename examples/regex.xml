<?xml version="1.0" encoding="UTF-8"?>
<!-- Regexes: values from the text that the kernel prints for an event, or that programs write. -->
<events>
  <category name="Regex">
    <event counter="ftrace_preemptions" enable="sched/sched_switch"
           regex="^sched_switch: .* prev_state=R\+? "
           title="Tasks" name="Pre-empted" class="incident" per_cpu="yes"
           description="Switches away from a task that could have gone on running"/>
    <event counter="ftrace_queue_depth" regex="^tracing_mark_write: depth=(\d+)$"
           title="My program" name="Queue depth" class="absolute"
           description="Set by: echo depth=12 > /sys/kernel/tracing/trace_marker"/>
  </category>
</events>
