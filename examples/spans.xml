<?xml version="1.0" encoding="UTF-8"?>
<!-- Spans: the time from one tracepoint to another, matched in each of the three ways. -->
<events>
  <category name="Spans">
    <event counter="ftrace_timer_time" tracepoint="timer/hrtimer_expire_entry"
           span_end="timer/hrtimer_expire_exit" span_match="cpu"
           title="Timer callbacks" name="Time" class="incident" per_cpu="yes"
           description="Time in the callbacks of high-resolution timers"/>
    <event counter="ftrace_fsync_time" tracepoint="syscalls/sys_enter_fsync"
           span_end="syscalls/sys_exit_fsync" span_match="thread"
           title="fsync" name="Time" class="incident"
           description="Time that threads spend in fsync, asleep or not"/>
    <event counter="ftrace_block_latency" tracepoint="block/block_rq_issue"
           span_end="block/block_rq_complete" span_match="dev,sector" span_repeat="last"
           title="Block requests" name="Latency" class="incident"
           description="Time from handing a request to the driver until it completes"/>
  </category>
</events>
