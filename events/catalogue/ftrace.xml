<?xml version="1.0" encoding="UTF-8"?>
<!-- Tracepoint counters under the names that Arm's gatord gives them. -->
<events>
  <category name="Ftrace">
    <event counter="ftrace_kmem_kmalloc" title="Kmem" name="kmalloc" class="incident" units="B"
           tracepoint="kmem/kmalloc" arg="bytes_alloc" regex="^kmalloc:.* bytes_alloc=([0-9]+) "
           description="Bytes that kmalloc handed out, padding included"/>
    <event counter="ftrace_ext4_ext4_da_write" title="Ext4" name="ext4_da_write" class="incident"
           units="B" tracepoint="ext4/ext4_da_write_end" arg="len"
           regex="^ext4_da_write_end:.* len ([0-9]+) "
           description="Bytes of buffered writes to ext4, with delayed allocation"/>
    <event counter="ftrace_f2fs_f2fs_write" title="F2FS" name="f2fs_write" class="incident"
           units="B" tracepoint="f2fs/f2fs_write_end" arg="len"
           regex="^f2fs_write_end:.* len [= ]*([0-9]+), "
           description="Bytes of buffered writes to F2FS"/>
    <event counter="ftrace_power_clock_set_rate" title="Power" name="clock_set_rate"
           class="absolute" tracepoint="clk/clk_set_rate" arg="rate"
           regex="^clk_set_rate: .* ([0-9]+)\s$"
           description="The rate most recently set, for any clock"/>
    <event counter="ftrace_block_block_rq_complete" title="Block" name="block_rq_complete"
           class="incident" tracepoint="block/block_rq_complete" regex="^block_rq_complete: "
           description="Block requests that a driver finished"/>
    <event counter="ftrace_block_block_rq_issue" title="Block" name="block_rq_issue"
           class="incident" tracepoint="block/block_rq_issue" regex="^block_rq_issue: "
           description="Block requests handed to a driver"/>
    <event counter="ftrace_power_cpu_idle" title="Power" name="cpu_idle" class="incident"
           tracepoint="power/cpu_idle" regex="^cpu_idle: "
           description="Entries to an idle state, plus exits from one"/>
  </category>
</events>
