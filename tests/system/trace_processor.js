// Runs Perfetto's WebAssembly trace processor: RPC bytes on standard input, replies on output.
// Usage: node trace_processor.js FOLDER, which holds engine_bundle.js and trace_processor.wasm.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const read = name => fs.readFileSync(path.join(process.argv[2], name));

// The bundle expects to be a web worker.
const worker = {
  console: new console.Console(process.stderr),
  location: {href: 'file:///'},
  importScripts() {},
  XMLHttpRequest: class {
    open() {}
    send() {
      this.response = new Uint8Array(read('trace_processor.wasm')).buffer;
    }
  },
  TextDecoder, performance, setTimeout, clearTimeout, Uint8Array,
};
worker.self = worker;
vm.runInNewContext(read('engine_bundle.js').toString(), worker);

const port = {postMessage: bytes => process.stdout.write(Buffer.from(bytes))};
worker.onmessage({data: port});
// The module finishes starting in a promise.
setImmediate(() => port.onmessage({data: new Uint8Array(fs.readFileSync(0))}));
