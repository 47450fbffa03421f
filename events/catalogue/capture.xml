<?xml version="1.0" encoding="UTF-8"?>
<!-- Part of every catalogue, even one that replaces the built-in entries. -->
<events>
  <category name="Capture">
    <event counter="Capture_lost_events" title="Capture" name="Lost events" class="incident"
           per_cpu="yes"
           description="Records that the kernel dropped; while it is 0, the totals are exact"/>
  </category>
</events>
