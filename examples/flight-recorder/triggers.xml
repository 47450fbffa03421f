<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps the evidence of four kinds of trouble. gatord.default, beside this file, switches it on.
     Where the kernel lacks a tracepoint, gatord says so at its start and arms the rest; delete that
     entry to silence it. log="fields" keeps each record: the bank and status, the zone, the victim. -->
<events>
  <category name="Evidence">
    <event counter="ftrace_machine_check" tracepoint="mce/mce_record" log="fields"
           trigger_above="0" title="Evidence" name="Machine check" class="incident" per_cpu="yes"
           description="Hardware errors that a CPU reported, corrected or not"/>
    <event counter="ftrace_thermal_trip" tracepoint="thermal/thermal_zone_trip" log="fields"
           trigger_above="0" title="Evidence" name="Thermal trip" class="incident"
           description="Times that a thermal zone was found at or above a trip point"/>
    <event counter="ftrace_oom_kill" tracepoint="oom/mark_victim" log="fields"
           trigger_above="0" title="Evidence" name="Out-of-memory kill" class="incident"
           description="Tasks that were chosen to die for lack of memory"/>
  </category>

  <!-- With nothing but a trigger, an element adds it to the built-in entry. This one reads every
       context switch and wake-up, and so costs more than the other three. -->
  <event counter="ftrace_run_queue_delay" trigger_above="500ms"/>
</events>
