<?xml version="1.0" encoding="UTF-8"?>
<!-- Counters that the daemon knows by name. The names are those of Arm's gatord. -->
<events>
  <category name="Linux">
    <event counter="${cluster}_system" title="CPU Activity" name="System" class="activity"
           derived="yes" rendering_type="bar" percentage="yes" multiplier="0.0001"
           average_selection="yes" per_cpu="yes" average_cores="yes"
           description="Share of the time spent running kernel code"/>
    <event counter="${cluster}_user" title="CPU Activity" name="User" class="activity"
           derived="yes" rendering_type="bar" percentage="yes" multiplier="0.0001"
           average_selection="yes" per_cpu="yes" average_cores="yes"
           description="Share of the time spent running programs' own code"/>
    <event counter="Linux_cpu_wait_contention" title="CPU Contention" name="Wait" class="activity"
           derived="yes" rendering_type="bar" percentage="yes" multiplier="0.0001"
           average_selection="yes"
           description="Share of the time that a thread was ready to run but had no CPU"/>
    <event counter="Linux_cpu_wait_io" title="CPU I/O" name="Wait" class="activity" derived="yes"
           rendering_type="bar" percentage="yes" multiplier="0.0001" average_selection="yes"
           description="Share of the time that a thread was blocked on input or output"/>
    <event counter="${cluster}_switch" title="Scheduler" name="Switch" per_cpu="yes"
           description="Times that a CPU went from one task to another"/>
    <event counter="${cluster}_irq" title="Interrupts" name="IRQ" per_cpu="yes"
           description="Device interrupt handlers that ran"/>
    <event counter="${cluster}_softirq" title="Interrupts" name="SoftIRQ" per_cpu="yes"
           description="Softirq handlers that ran"/>
    <event counter="${cluster}_freq" title="Clock" name="Frequency" class="absolute" units="Hz"
           series_composition="overlay" per_cpu="yes" average_cores="yes"
           description="Clock rate that cpufreq has set for the CPU"/>
    <event counter="Linux_meminfo_memused2" title="Memory" name="Used" class="absolute" units="B"
           description="MemTotal less MemFree, so caches count as used"/>
    <event counter="Linux_meminfo_memfree" title="Memory" name="Free" class="absolute" units="B"
           display="minimum"
           description="Memory that holds nothing, not even a cache"/>
    <event counter="Linux_meminfo_bufferram" title="Memory" name="Buffer" class="absolute"
           units="B"
           description="Memory that caches raw disk blocks"/>
    <event counter="Linux_meminfo_cached" title="Memory" name="Cached" class="absolute" units="B"
           description="Memory that caches the content of files"/>
    <event counter="Linux_meminfo_slab" title="Memory" name="Slab" class="absolute" units="B"
           description="Memory in the kernel's object caches"/>
    <event counter="Linux_net_rx" title="Network" name="Receive" units="B"
           description="Bytes that came in, over all interfaces"/>
    <event counter="Linux_net_tx" title="Network" name="Transmit" units="B"
           description="Bytes that went out, over all interfaces"/>
    <event counter="Linux_block_rq_rd" title="Disk I/O" name="Total Read" units="B"
           description="Bytes read from all disks"/>
    <event counter="Linux_block_rq_wr" title="Disk I/O" name="Total Write" units="B"
           description="Bytes written to all disks"/>
  </category>

  <category name="Perf Software" per_cpu="yes" supports_event_based_sampling="yes">
    <event counter="PERF_COUNT_SW_CPU_CLOCK" title="Clock" name="CPU Clock" units="ns"
           description="Time that passed on the CPU, busy or idle"/>
    <event counter="PERF_COUNT_SW_TASK_CLOCK" title="Clock" name="Task Clock" units="ns"
           description="Time that the watched tasks were on a CPU"/>
    <event counter="PERF_COUNT_SW_CONTEXT_SWITCHES" title="Process" name="Context Switches"
           description="Times that a task left its CPU"/>
    <event counter="PERF_COUNT_SW_CPU_MIGRATIONS" title="Process" name="CPU Migrations"
           description="Times that a task moved to another CPU"/>
    <event counter="PERF_COUNT_SW_PAGE_FAULTS" title="Faults" name="Page Faults"
           description="Page faults of every kind"/>
    <event counter="PERF_COUNT_SW_PAGE_FAULTS_MAJ" title="Faults" name="Major Page Faults"
           description="Page faults that had to wait for storage"/>
    <event counter="PERF_COUNT_SW_PAGE_FAULTS_MIN" title="Faults" name="Minor Page Faults"
           description="Page faults that were served from memory"/>
    <event counter="PERF_COUNT_SW_ALIGNMENT_FAULTS" title="Faults" name="Alignment Faults"
           description="Unaligned accesses that the kernel had to fix up"/>
    <event counter="PERF_COUNT_SW_EMULATION_FAULTS" title="Faults" name="Emulation Faults"
           description="Instructions that the kernel had to emulate"/>
  </category>
</events>
