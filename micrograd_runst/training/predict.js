// The exported `predict`. It makes the checks that `mg.predict` makes. MODEL comes before it.
/* global MODEL */

const program = new Program(MODEL.program);

const isList = (x) => Array.isArray(x) || ArrayBuffer.isView(x);
const shown = (x) => (typeof x === "string" ? JSON.stringify(x.slice(0, 60)) : String(x));

/** One sample's numbers, from a number, a list of any depth, or an object with the columns. */
function itemsOf(row, index, shape = MODEL.shape) {
  if (isList(row) && !isList(row[0])) return row;
  if (isList(row)) {
    if (shape.length > 1 && (row.length !== shape[0] || row.some((x) => x?.length !== shape[1]))) {
      throw new RangeError(`Row ${index} does not have the shape ${MODEL.shape.join(" by ")}.`);
    }
    return row.flatMap((part) => [...itemsOf(part, index, shape.slice(1))]);
  }
  if (!MODEL.columns || row?.constructor !== Object) return [row];
  return MODEL.columns.map((name) => {
    if (Object.hasOwn(row, name)) return row[name];
    throw new TypeError(`Row ${index} has no column ${shown(name)}.`);
  });
}

function checked(row, index) {
  const items = itemsOf(row, index);
  const numbers = new Array(items.length);
  for (let column = 0; column < items.length; column++) {
    const item = items[column];
    if (typeof item !== "number" && typeof item !== "boolean" && typeof item !== "bigint") {
      const advice = "Convert text and categories to numbers, and fill in what is missing.";
      throw new TypeError(`Row ${index} has ${shown(item)}, which is not a number. ${advice}`);
    }
    const number = (numbers[column] = Number(item));
    if (!Number.isFinite(MODEL.program.dtype === "float32" ? Math.fround(number) : number)) {
      const advice = Number.isFinite(number)
        ? "That is too large for float32: rescale the data."
        : "Remove that row or fill the number in.";
      throw new RangeError(`Row ${index} has ${number} in column ${column}. ${advice}`);
    }
  }
  if (numbers.length !== program.width) {
    const hint = isList(row) ? "" : " A flat list is one column; one sample is [[a, b, c]].";
    const sizes = `${numbers.length} number(s), but the model takes ${program.width}`;
    throw new RangeError(`Row ${index} has ${sizes}.${hint}`);
  }
  return numbers;
}

/** The model's outputs for each of `rows`, as an array of arrays of numbers. */
export function predict(rows) {
  if (typeof rows !== "object" || !rows?.[Symbol.iterator] || "size" in rows) {
    throw new TypeError("predict takes an array with a row for each sample: predict([[1, 2]]).");
  }
  const table = [...rows].map(checked);
  if (!table.length) throw new RangeError("There are no rows: predict needs at least one.");
  const results = program.run(table, []);
  const outputs = program.outputs - 2 * MODEL.checks.length;
  return table.map((_, row) => {
    // After the outputs come two numbers for each index: whether it is in range, and what it is.
    const start = row * program.outputs;
    MODEL.checks.forEach(([before, after], k) => {
      const at = start + outputs + 2 * k;
      if (!results[at]) throw new RangeError(`Row ${row}: ${before}${results[at + 1]}${after}`);
    });
    const answer = [];
    for (let k = 0; k < outputs; k++) answer.push(results[start + k]);
    return answer;
  });
}
