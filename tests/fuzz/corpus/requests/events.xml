<category name="C"><event counter="ftrace_a" title="T" name="N" tracepoint="kmem/kmalloc" arg="bytes_req"/></category><event counter="derived_b" formula="ftrace_a * 2"/>
