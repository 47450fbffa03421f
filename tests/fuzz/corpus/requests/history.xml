<request type="history" last_ns="3000000000"/>
