<?xml version="1.0" encoding="UTF-8"?>
<!-- Levels, their residency, and formulas. -->
<events>
  <category name="Power and health">
    <!-- A driver that changes the clock unseen, as intel_pstate does, has no cpuinfo_cur_freq. -->
    <event counter="ftrace_cpu_frequency_residency" title="Frequency residency" name="kHz"
           class="absolute" tracepoint="power/cpu_frequency" arg="state" cpu_field="cpu_id"
           initial_path="/sys/devices/system/cpu/cpu${cpu}/cpufreq/cpuinfo_cur_freq"
           residency="yes" max_groups="256"
           description="Time at each clock rate that cpufreq sets, in kHz, busy or idle"/>
    <event counter="ftrace_cpu_idle_residency" title="Idle residency" name="State"
           class="absolute" per_cpu="yes" tracepoint="power/cpu_idle" arg="state"
           residency="yes" residency_skip="4294967295"
           description="Time in each idle state, counted as it passes"/>
  </category>

  <category name="Ratios" per_cpu="yes">
    <event counter="derived_ipc" title="Instructions per cycle" name="IPC"
           formula="pmu_instructions / pmu_cycles"
           description="Instructions completed in each cycle"/>
    <event counter="derived_cache_miss_rate" title="Miss rates" name="Cache" units="%"
           formula="100 * pmu_cache_misses / pmu_cache_references"
           description="Share of the accesses to a cache that missed"/>
    <event counter="derived_branch_miss_rate" title="Miss rates" name="Branch" units="%"
           formula="100 * pmu_branch_misses / pmu_branches"
           description="Share of the branches that were predicted wrongly"/>
  </category>
</events>
