<?xml version="1.0" encoding="UTF-8"?>
<!-- Filters and groups: several views of one tracepoint, which the kernel keeps apart. -->
<events>
  <category name="Filters">
    <event counter="ftrace_large_kmallocs" tracepoint="kmem/kmalloc" filter="bytes_req >= 4096"
           title="Allocations" name="A page or more" class="incident" per_cpu="yes"
           description="Calls of kmalloc that ask for at least 4096 bytes"/>
    <event counter="ftrace_medium_kmallocs" tracepoint="kmem/kmalloc"
           filter="bytes_req >= 256 &amp;&amp; bytes_req &lt; 4096"
           title="Allocations" name="256 bytes to a page" class="incident" per_cpu="yes"
           description="Calls of kmalloc that ask for 256 to 4095 bytes"/>
    <event counter="ftrace_forks_by_parent" tracepoint="sched/sched_process_fork"
           group_by="parent_comm" max_groups="32"
           title="Forks" name="By parent" class="incident"
           description="New processes and threads, by the name of the task that made them"/>
  </category>
</events>
