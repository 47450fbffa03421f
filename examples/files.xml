<?xml version="1.0" encoding="UTF-8"?>
<!-- Numbers that the daemon reads from files, ten times a second. -->
<events>
  <category name="Filesystem">
    <event counter="filesystem_open_files" path="/proc/sys/fs/file-nr" regex="^([0-9]+)"
           title="Files" name="Open" class="absolute"
           description="File handles in use on the whole machine"/>
    <event counter="filesystem_dirty" path="/proc/meminfo" regex="Dirty: +([0-9]+) kB"
           title="Page cache" name="Dirty" class="absolute" units="B" multiplier="1024"
           description="Changed pages that have not yet been written to storage"/>
  </category>
</events>
