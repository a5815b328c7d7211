// Load a program that micrograd_runst compiled to WebAssembly, and run rows of numbers through it.

const RESERVED = 1 << 16; // bytes at the start of memory, for the module's constants and its stack
const STAGED = 1 << 14; // about how many numbers go in and out in one call

/** The C library's functions, where Math lacks them or differs. */
const C_LIBRARY = {
  fmod: (a, b) => a % b,
  pow: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b),
};

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function instantiate(code, memory) {
  const module = new WebAssembly.Module(code);
  const env = {
    __linear_memory: memory,
    __stack_pointer: new WebAssembly.Global({ value: "i32", mutable: true }, RESERVED),
    __indirect_function_table: new WebAssembly.Table({ initial: 0, element: "anyfunc" }),
  };
  const find = (name) => C_LIBRARY[name] ?? Math[name];
  for (const { name } of WebAssembly.Module.imports(module)) {
    env[name] ??= find(name) ?? find(name.slice(0, -1)); // `sinf` is `sin` for float32
  }
  return new WebAssembly.Instance(module, { env });
}

class Program {
  /** Supplies the draws of a model that uses random numbers. */
  random = Math.random;

  constructor({ dtype, batch, width, draws, outputs, size, code, table, numbers }) {
    const Numbers = dtype === "float32" ? Float32Array : Float64Array;
    const steps = new Int32Array(bytesOf(table).buffer);
    const stride = width + draws.length;
    const capacity = batch * Math.ceil(STAGED / batch / (stride + outputs));
    Object.assign(this, { Numbers, batch, width, draws, outputs, stride, capacity });

    const parts = [
      [Numbers, size],
      [Int32Array, steps.length],
      [Numbers, capacity * stride],
      [BigInt64Array, capacity],
      [Numbers, capacity * outputs],
    ];
    const starts = [RESERVED];
    for (const [Type, length] of parts) {
      starts.push(starts.at(-1) + 64 * Math.ceil((length * Type.BYTES_PER_ELEMENT) / 64));
    }
    const memory = new WebAssembly.Memory({ initial: Math.ceil(starts.at(-1) / 65536) + 1 });
    const views = parts.map(([Type, length], i) => new Type(memory.buffer, starts[i], length));
    [this.memory, , this.staged, , this.results] = views;

    for (const [at, text] of numbers) this.memory.set(new Numbers(bytesOf(text).buffer), at);
    views[1].set(steps);
    for (let row = 0; row < capacity; row++) views[3][row] = BigInt(row);
    const runRows = instantiate(bytesOf(code), memory).exports.run_rows;
    const [own, walk, data, order, results] = starts;
    this.runStaged = (count) => runRows(own, walk, data, order, BigInt(count), results);
  }

  /** Each row's outputs, end to end. A program that trains takes one step for each batch. */
  run(rows, results = new Float64Array(rows.length * this.outputs)) {
    const { staged, stride, width, draws, outputs, capacity } = this;
    for (let start = 0; start < rows.length; start += capacity) {
      const count = Math.min(capacity, rows.length - start);
      for (let i = 0; i < count; i++) {
        const row = rows[start + i];
        for (let k = 0; k < width; k++) staged[i * stride + k] = row[k];
        for (let k = width; k < stride; k++) staged[i * stride + k] = this.draw(draws[k - width]);
      }
      this.runStaged(count);
      for (let i = 0; i < count * outputs; i++) results[start * outputs + i] = this.results[i];
    }
    return results;
  }

  draw(kind) {
    if (kind === "uniform") return this.random();
    return Math.sqrt(-2 * Math.log(1 - this.random())) * Math.cos(2 * Math.PI * this.random());
  }
}
