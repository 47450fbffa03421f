<?xml version="1.0" encoding="UTF-8"?>
<!-- The counters behind the analyses of gavial. -->
<events>
  <category name="Interrupts">
    <event counter="ftrace_softirq_count" title="Softirq count" name="Runs" class="incident"
           per_cpu="yes" tracepoint="irq/softirq_entry" group_by="vec"
           description="Runs of each softirq"/>
    <event counter="ftrace_softirq_time" title="Softirq time" name="Gross" class="incident"
           per_cpu="yes" tracepoint="irq/softirq_entry" span_end="irq/softirq_exit"
           span_match="cpu,vec" group_by="vec"
           description="Time in each softirq, with the hard interrupts inside it"/>
    <event counter="ftrace_softirq_net_time" title="Softirq net time" name="Net" class="incident"
           per_cpu="yes" tracepoint="irq/softirq_entry" span_end="irq/softirq_exit"
           span_match="cpu,vec" group_by="vec" exclude_irqs="yes"
           description="Time in each softirq, without the hard interrupts inside it"/>
    <event counter="ftrace_softirq_delay" title="Softirq delay" name="Delay" class="incident"
           per_cpu="yes" tracepoint="irq/softirq_raise" span_end="irq/softirq_entry"
           span_match="cpu,vec" span_repeat="first" group_by="vec"
           description="Time from the raising of a softirq until it runs"/>
    <event counter="ftrace_hardirq_count" title="IRQ count" name="Runs" class="incident"
           per_cpu="yes" meter="hardirq" measure="count" max_groups="1024"
           description="Runs of each interrupt handler"/>
    <event counter="ftrace_hardirq_time" title="IRQ time" name="Time" class="incident"
           per_cpu="yes" meter="hardirq" measure="time" max_groups="1024"
           description="Time in each interrupt handler"/>
    <event counter="ftrace_ipi_count" title="IPI count" name="Received" class="incident"
           per_cpu="yes" meter="ipi" measure="count"
           description="Interrupts received from other CPUs, by reason"/>
    <event counter="ftrace_ipi_time" title="IPI time" name="Time" class="incident" per_cpu="yes"
           meter="ipi" measure="time"
           description="Time in the handlers of interrupts from other CPUs, by reason"/>
    <event counter="ftrace_ipi_latency" title="IPI latency" name="Latency" class="incident"
           per_cpu="yes" meter="ipi" measure="latency"
           description="Time from the sending of an IPI until its handler runs, by reason"/>
  </category>

  <category name="Programs">
    <event counter="ftrace_wakeup_latency" title="Wake-up latency" name="Waited" class="incident"
           per_cpu="yes" proc="yes" meter="wakeup" measure="latency"
           description="Time from the waking of a thread until it runs"/>
    <event counter="ftrace_markers" title="Markers" name="Written" class="incident"
           tracepoint="ftrace/print" log="fields"
           description="Lines that programs write to trace_marker; those of atrace become phases"/>
  </category>

  <category name="Power and health">
    <event counter="ftrace_idle_time" title="Idle time" name="State" class="incident"
           per_cpu="yes" tracepoint="power/cpu_idle" filter="state != 4294967295"
           span_end="power/cpu_idle" span_end_filter="state == 4294967295" span_repeat="last"
           group_by="state"
           description="Time in each idle state"/>
    <event counter="ftrace_mce_count" title="Machine checks" name="Reported" class="incident"
           per_cpu="yes" tracepoint="mce/mce_record"
           description="Hardware errors that the CPUs reported, corrected or not"/>
    <event counter="ftrace_thermal_trip_count" title="Thermal trips" name="Trips" class="incident"
           per_cpu="yes" tracepoint="thermal/thermal_zone_trip"
           description="Times that a thermal zone was found at or above a trip point"/>
    <event counter="ftrace_thermal_temperature" title="Temperature" name="Zone" class="absolute"
           units="°C" multiplier="0.001" tracepoint="thermal/thermal_temperature" arg="temp"
           group_by="thermal_zone"
           description="Temperature of each kind of thermal zone, whenever the kernel reads it"/>
  </category>
</events>
