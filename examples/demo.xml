<?xml version="1.0" encoding="UTF-8"?>
<!-- Counters that fire on any Linux machine, each kept for every CPU. scripts/demo uses them. -->
<events>
  <category name="Demo">
    <event counter="ftrace_demo_switches" tracepoint="sched/sched_switch"
           title="Tasks" name="Switches" class="incident" per_cpu="yes"
           description="Times that the CPU went from one task to another"/>
    <event counter="ftrace_demo_wakeups" tracepoint="sched/sched_waking"
           title="Tasks" name="Wake-ups" class="incident" per_cpu="yes"
           description="Sleeping tasks that this CPU woke"/>
    <event counter="ftrace_demo_timers" tracepoint="timer/hrtimer_expire_entry"
           title="Timers" name="Expired" class="incident" per_cpu="yes"
           description="High-resolution timers that ran"/>
    <event counter="ftrace_demo_kmalloc_bytes" tracepoint="kmem/kmalloc" arg="bytes_req"
           title="Kernel memory" name="Requested" class="incident" per_cpu="yes" units="B"
           description="Bytes that the kernel asked kmalloc for"/>
  </category>
</events>
