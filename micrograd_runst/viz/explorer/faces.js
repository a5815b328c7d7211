// What each box says, and where in the box each word goes.
//
// A face has a title, notes, and rows. A row's `at` gives its number at a time, or null if it is
// not known yet; `samples` are texts that it must have room for.

const LINE = 20;
const PAD = 9;
const ruler = document.createElement("canvas").getContext("2d");

function faceOf(recording, box, trail) {
  const face = { fold: foldFace, product: productFace, node: nodeFace }[box.kind](recording, box);
  return {
    notes: [],
    rows: [],
    ...face,
    name: face.title,
    title: shortTitle(face.title, box.outside ? [] : trail),
  };
}

/** Inside "layer 1", "layer 1, neuron 3" is just "neuron 3". */
function shortTitle(title, trail) {
  const known = trail.findLast((place) => title.includes(`${place.title}, `));
  return known ? title.replace(`${known.title}, `, "") : title;
}

function foldFace(recording, box) {
  const face = { style: "fold", title: box.title, notes: box.lines };
  if (box.outside || box.part) return face;
  const lastUse = (last, node) => Math.max(last, recording.uses[node].at(-1) ?? 0);
  const complete = recording.timeOf(range(box.start, box.stop).reduce(lastUse, 0));
  const { role, grad } = recording.nodes;
  const sizes = range(box.start, box.stop).map((n) => (role[n] === "constant" ? 0 : magnitude(grad[n])));
  const largest = formatted(sizes.reduce((a, b) => Math.max(a, Math.abs(b)), 0));
  const at = (time) => (time >= complete ? largest : null);
  return { ...face, rows: [{ caption: "largest |grad|", samples: [largest], at }] };
}

function dataRow(caption, text, computedAt) {
  return { caption, samples: [text], at: (time) => (time >= computedAt ? text : null) };
}

function productFace(recording, box) {
  const factors = box.edges.map((edge) => recording.edges.slope[edge]).reverse();
  const rows = [dataRow(`${factors.join(" × ")} =`, box.data, box.computedAt)];
  return { style: "result", op: "×", title: box.title, rows };
}

function nodeFace(recording, { node, computedAt }) {
  const { role, op, data, grad } = recording.nodes;
  if (role[node] === "constant")
    return { style: "constant", title: data[node], notes: ["constant"] };
  const totals = recording.uses[node].slice(0, 50).map((edge) => recording.edges.total[edge]);
  const samples = [grad[node], ...totals].map(withSign);
  return {
    style: role[node],
    op: op[node],
    title: recording.name(node),
    tag: op[node] ? "" : role[node],
    rows: [
      dataRow("data", data[node], computedAt),
      { caption: "grad", samples, signed: true, at: (time) => recording.gradAt(node, time) },
    ],
  };
}

/** Measure a face and place its words: in rows or, where boxes are many, on one line. */
function typeset(face, { oneLine = false, width = 0 } = {}) {
  const word = (text, size, weight, style = "") => ({
    text,
    size,
    weight,
    style,
    width: widthOf(text, size, weight),
  });
  const values = face.rows.map((row) => {
    const widths = ["not yet", ...row.samples].map((text) => widthOf(text, 16, "bold"));
    return { ...word("", 16, "bold"), width: Math.max(...widths), row };
  });
  const title = word(
    face.title,
    face.title.length <= 20 || face.style === "fold" ? 16 : 12,
    "bold",
    "title",
  );
  const rows = values.map((value) => [word(value.row.caption, 13, "normal", "faint"), value]);
  const notes = face.notes.map((note) => [word(note, 13, "normal")]);
  const heading = face.tag ? [title, word(face.tag, 11, "normal", "faint")] : [title];
  const lines = oneLine
    ? [[title, ...(rows.length ? rows : notes.slice(-1)).flat()]]
    : [heading, ...notes, ...rows];

  const op = face.op && word(face.op, face.op.length === 1 ? 24 : 15, "bold");
  const left = (op ? op.width + 2 * PAD : 0) + PAD;
  let right = width - PAD;
  lines.forEach((words, line) => {
    let x = left;
    for (const word of words) {
      Object.assign(word, { x, y: PAD + 14 + line * LINE });
      right = Math.max(right, x + word.width);
      x += word.width + 10;
    }
  });
  for (const words of lines.filter((words) => words.length > 1)) {
    Object.assign(words.at(-1), { x: right, anchor: "end" });
  }
  const height = lines.length * LINE + 2 * PAD;
  if (op) Object.assign(op, { x: (left - PAD) / 2, y: height / 2 + op.size / 3, anchor: "middle" });
  return { width: right + PAD, height, left, words: [...lines.flat(), ...(op ? [op] : [])] };
}

function widthOf(text, size, weight) {
  ruler.font = `${weight} ${size}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}
