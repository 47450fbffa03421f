<configurations revision="3"><configuration counter="a" event="0x11" count="5" title="&lt;é"/><template name="t"><x>text</x></template></configurations>
