<?xml version="1.0" encoding="UTF-8"?>
<!-- The first questions about a kernel's subsystems. docs/counters.md has the fine print. -->
<events>
  <category name="Scheduler">
    <!-- A thread that is still running can be woken too; its next wake-up or preemption replaces
         that beginning. The low bits of prev_state are the ways of sleeping. -->
    <event counter="ftrace_run_queue_delay" title="Run-queue delay" name="Delay" class="incident"
           per_cpu="yes" tracepoint="sched/sched_wakeup"
           span_also="sched/sched_wakeup_new;
                      sched/sched_switch pid=prev_pid comm=prev_comm
                          if prev_pid != 0 &amp;&amp; !(prev_state &amp; 255)"
           span_end="sched/sched_switch" span_end_filter="next_pid != 0"
           span_match="pid=next_pid" span_repeat="last" group_by="comm" max_groups="1024"
           description="Time from a thread's latest wake-up or preemption until it runs, by name"/>
    <event counter="ftrace_workqueue_time" title="Workqueue time" name="Time" class="incident"
           per_cpu="yes" tracepoint="workqueue/workqueue_execute_start"
           span_end="workqueue/workqueue_execute_end" span_match="thread,work"
           group_by="function" max_groups="1024"
           description="Time from the start of a work item to its end, asleep or not, by function"/>
  </category>

  <category name="System calls">
    <event counter="ftrace_syscall_count" title="System calls" name="Calls" class="incident"
           per_cpu="yes" tracepoint="raw_syscalls/sys_enter" group_by="id" max_groups="1024"
           description="System calls that were entered, by name"/>
    <event counter="ftrace_syscall_time" title="System call time" name="Time" class="incident"
           per_cpu="yes" tracepoint="raw_syscalls/sys_enter" span_end="raw_syscalls/sys_exit"
           span_cancel="sched/sched_process_exit" span_match="thread" span_repeat="last"
           group_by="id" max_groups="1024"
           description="Time from the entry of a system call to its return, asleep or not, by name"/>
    <!-- The return from a signal handler has no id, and any value. -->
    <event counter="ftrace_syscall_errors" title="System call errors" name="Errors"
           class="incident" per_cpu="yes" tracepoint="raw_syscalls/sys_exit"
           filter="ret &lt; 0 &amp;&amp; ret >= -4095 &amp;&amp; id >= 0" group_by="id,ret"
           max_groups="1024"
           description="System calls that failed or that a signal interrupted, by name and error"/>
  </category>

  <category name="Block I/O">
    <!-- A flush has no sectors, and its events do not come in pairs. A command that is passed
         through to the disk has them only at its completion, and no position. -->
    <event counter="ftrace_block_queue_depth" title="Queue depth" name="Requests"
           display="average" tracepoint="block/block_rq_issue" filter="nr_sector > 0"
           level_down="block/block_rq_complete,block/block_rq_requeue"
           level_down_filter="nr_sector > 0 &amp;&amp; sector != 0xffffffffffffffff" group_by="dev"
           description="Requests with data that each disk's driver has and has not finished"/>
    <event counter="ftrace_block_latency" title="Block latency" name="Latency" class="incident"
           tracepoint="block/block_rq_issue" filter="nr_sector > 0"
           span_end="block/block_rq_complete"
           span_end_filter="nr_sector > 0 &amp;&amp; sector != 0xffffffffffffffff"
           span_cancel="block/block_rq_requeue if nr_sector > 0 &amp;&amp; sector != 0xffffffffffffffff"
           span_match="dev,sector" group_by="dev"
           description="Time from a driver's taking a request with data until it completes, by disk"/>
    <!-- At the completion, since a request can be issued several times. WZ writes zeroes. -->
    <event counter="ftrace_block_size" title="Block request size" name="Size" class="incident"
           units="B" multiplier="512" tracepoint="block/block_rq_complete" arg="nr_sector"
           filter='nr_sector > 0 &amp;&amp; error == 0 &amp;&amp;
                   (rwbs ~ "R*" || rwbs ~ "FW*" || (rwbs ~ "W*" &amp;&amp; !(rwbs ~ "WZ*")))'
           histogram="yes" group_by="dev"
           description="Size of each read or write that succeeded, after merging, by disk"/>
  </category>

  <category name="Page cache">
    <event counter="ftrace_page_cache_misses" title="Page-cache misses" name="Folios"
           class="incident" tracepoint="filemap/mm_filemap_add_to_page_cache" group_by="s_dev"
           description="Folios of any size added to the page cache by reads, read-ahead and writes, by file system"/>
    <event counter="ftrace_page_cache_folios" title="Page-cache folios" name="Order"
           class="incident" tracepoint="filemap/mm_filemap_add_to_page_cache" group_by="order"
           description="Folios added to the page cache, by order: one of order N has 2^N pages"/>
    <event counter="derived_page_cache_pages" title="Page-cache pages" name="Pages"
           formula="ftrace_page_cache_folios[0] + 2 * ftrace_page_cache_folios[1] +
                    4 * ftrace_page_cache_folios[2] + 8 * ftrace_page_cache_folios[3] +
                    16 * ftrace_page_cache_folios[4] + 32 * ftrace_page_cache_folios[5] +
                    64 * ftrace_page_cache_folios[6] + 128 * ftrace_page_cache_folios[7] +
                    256 * ftrace_page_cache_folios[8] + 512 * ftrace_page_cache_folios[9] +
                    1024 * ftrace_page_cache_folios[10] + 2048 * ftrace_page_cache_folios[11] +
                    4096 * ftrace_page_cache_folios[12] + 8192 * ftrace_page_cache_folios[13] +
                    16384 * ftrace_page_cache_folios[14] + 32768 * ftrace_page_cache_folios[15] +
                    65536 * ftrace_page_cache_folios[16] + 131072 * ftrace_page_cache_folios[17] +
                    262144 * ftrace_page_cache_folios[18]"
           description="Pages added to the page cache by reads, read-ahead and writes"/>
  </category>

  <category name="Packets">
    <event counter="ftrace_tcp_retransmits" title="TCP retransmits" name="Buffers" class="incident"
           tracepoint="tcp/tcp_retransmit_skb"
           description="Buffers of one or more segments that TCP sent again, or on recent kernels tried to"/>
    <event counter="ftrace_packet_drops" title="Dropped packets" name="Reason" class="incident"
           tracepoint="skb/kfree_skb" group_by="reason"
           description="Socket buffers that the kernel dropped, by the reason that it gave"/>
    <event counter="ftrace_packet_drop_sites" title="Places of drops" name="Place" class="incident"
           tracepoint="skb/kfree_skb" group_by="location" max_groups="256"
           description="Socket buffers that the kernel dropped, by the code that did so"/>
  </category>

  <category name="Clocks and supplies">
    <event counter="ftrace_clock_rate" title="Clock rate" name="Rate" class="absolute" units="Hz"
           tracepoint="clk/clk_set_rate_complete" arg="rate" group_by="name" max_groups="1024"
           description="The rate that each clock was last set to, itself or through its parent"/>
    <!-- In place of a voltage that it does not know, the kernel records 0 or an error. -->
    <event counter="ftrace_regulator_voltage" title="Regulator voltage" name="Voltage"
           class="absolute" units="V" multiplier="0.000001"
           tracepoint="regulator/regulator_set_voltage_complete" arg="val"
           filter="val > 0 &amp;&amp; val &lt; 0x80000000" group_by="name" max_groups="256"
           description="The voltage last chosen for each regulator, whether it is on or off"/>
    <event counter="ftrace_devfreq_frequency" title="Device frequency" name="Frequency"
           class="absolute" units="Hz" tracepoint="devfreq/devfreq_frequency" arg="freq"
           group_by="dev_name"
           description="The frequency that devfreq last changed each device to"/>
    <event counter="ftrace_devfreq_polled_frequency" title="Polled device frequency"
           name="Frequency" class="absolute" units="Hz" tracepoint="devfreq/devfreq_monitor"
           arg="freq" group_by="dev_name"
           description="The frequency of each device whose load devfreq polls, after each poll"/>
  </category>

  <category name="Runtime power management">
    <event counter="ftrace_rpm_resume_calls" title="Runtime resume calls" name="Calls"
           class="incident" tracepoint="rpm/rpm_resume" group_by="name" max_groups="256"
           description="Requests to resume each device, also when it is active already"/>
    <event counter="ftrace_rpm_suspend_calls" title="Runtime suspend calls" name="Calls"
           class="incident" tracepoint="rpm/rpm_suspend" group_by="name" max_groups="256"
           description="Requests to suspend each device, also those that are refused or put off"/>
    <event counter="ftrace_rpm_residency" title="Runtime state" name="State" class="absolute"
           tracepoint="rpm/rpm_status" arg="status" group_by="name" residency="yes"
           max_groups="1024"
           description="Time that each device was active, resuming, suspended or suspending, from its first change"/>
    <!-- 1 is resuming, and 0 is active. -->
    <event counter="ftrace_rpm_resume_time" title="Runtime resume time" name="Time"
           class="incident" tracepoint="rpm/rpm_status" filter="status == 1"
           span_end="rpm/rpm_status" span_end_filter="status == 0" span_match="name"
           span_repeat="last" group_by="name" max_groups="256"
           description="Time that each device's driver took to resume it, when that succeeded"/>
  </category>
</events>
