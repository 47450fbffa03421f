<request type="snapshot_file" snapshot="a.apc" file="0000000000" offset="5000000000"/>
