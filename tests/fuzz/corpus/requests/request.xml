<request type="tracepoints" pattern="sched*" plain="yes" names_only="yes"/>
