<session version="1" only_command="yes"><argument>sh</argument><argument/><argument>a%20b%FF&lt;</argument></session>
