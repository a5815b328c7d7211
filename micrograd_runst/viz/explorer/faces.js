// What each box says, and where in the box each word goes.
//
// A face has a title, notes, rows, and alerts for what is notable or wrong.
// A row has a caption and cells. A cell's `at` gives its
// number at a time, or null if it is not known yet; `samples` are texts that it must have room for.

const SMALLEST_TEXT = 15;
const WIDEST_TEXT = 300; // so that any box fits a phone
const LINE = 20;
const PAD = 8;
const ruler = document.createElement("canvas").getContext("2d");

function faceOf(recording, box, trail) {
  const face = { fold: foldFace, product: productFace, node: nodeFace }[box.kind](recording, box);
  return {
    notes: [],
    rows: [],
    alerts: [],
    ...face,
    name: face.title,
    title: shortTitle(face.title, trail),
  };
}

/** Inside "layer 1", "layer 1, neuron 3" is just "neuron 3", and "dot in layer 1" just "dot". */
function shortTitle(title, trail) {
  const here = ` in ${trail.at(-1)?.title}`;
  if (title.endsWith(here)) return title.slice(0, -here.length);
  const known = trail.findLast((place) => title.includes(`${place.title}, `));
  return known ? title.replace(`${known.title}, `, "") : title;
}

function cellFrom(time, text, style = "data") {
  return { style, samples: [text], at: (now) => (now >= time ? text : null) };
}

function gradCell(recording, node) {
  const totals = recording.uses[node].slice(0, 50).map((edge) => recording.edges.total[edge]);
  const samples = [recording.nodes.grad[node], ...totals].map(withSign);
  return { style: "grad", samples, at: (time) => recording.gradAt(node, time) };
}

/** A few words for each thing that is notable among `nodes`, from the time that it shows. */
function alertsFor(recording, nodes, edges) {
  const alerts = recording.causesAmong(nodes).map(([{ mark }, places]) => {
    const text = places.length > 1 ? `${mark} × ${places.length.toLocaleString("en")}` : mark;
    return cellFrom(recording.computedAt[places[0]], text, "alert broken");
  });
  const wrong = edges.filter((edge) => recording.showsFault(edge)).length;
  return wrong ? [cellFrom(0, counted(wrong, "wrong edge"), "alert wrong"), ...alerts] : alerts;
}

function foldFace(recording, box) {
  const face = { style: `fold ${box.role ?? ""}`, title: box.title, notes: box.lines };
  if (box.outside || box.part) return { ...face, notes: box.lines.slice(-1) };
  const { role, data, grad } = recording.nodes;
  const nodes = range(box.start, box.stop);
  const complete = nodes.reduce((last, node) => Math.max(last, recording.completeAt(node)), 0);

  const rows = (box.role === "parameter" ? [] : box.results).map((node) => ({
    caption: recording.shortName(node),
    cells: [cellFrom(recording.computedAt[node], data[node]), gradCell(recording, node)],
  }));
  const gradSamples = rows.flatMap(({ cells }) => cells[1].samples);
  for (const { cells } of rows) cells[1].samples = gradSamples; // so that the columns line up
  const more = box.resultCount - rows.length;
  if (rows.length && more)
    rows.push({ caption: `and ${more.toLocaleString("en")} more`, cells: [] });

  const broken = nodes.map((node) => data[node]).filter((text) => signOf(text) === "broken");
  if (broken.length) {
    const cell = cellFrom(box.computedAt, [...new Set(broken)].join(", "), "data broken");
    rows.push({ caption: `data of ${counted(broken.length, "node")}`, cells: [cell] });
  }
  const grads = nodes.filter((node) => role[node] !== "constant").map((node) => grad[node]);
  const largest = sizeOfLargest(grads);
  const style = signOf(largest) === "broken" ? "size broken" : "size";
  rows.push({ caption: "largest |grad|", cells: [cellFrom(complete, largest, style)] });
  const brief = box.resultCount === 1 && !broken.length ? rows[0] : rows.at(-1);
  return { ...face, rows, brief, alerts: alertsFor(recording, nodes, box.edges) };
}

function productFace(recording, box) {
  const factors = box.edges.map((edge) => recording.edges.slope[edge]).reverse();
  const row = { caption: `${factors.join(" × ")} =`, cells: [cellFrom(box.computedAt, box.data)] };
  return { style: "result", op: "×", title: box.title, rows: [row], brief: row };
}

function nodeFace(recording, { node, computedAt, copies }) {
  const { role, op, data, theirs } = recording.nodes;
  if (role[node] === "constant") {
    const note = copies > 1 ? `constant, ${copies} times` : "constant";
    const name = recording.name(node);
    const isNamed = name !== data[node] && name !== "const";
    return {
      style: "constant",
      title: isNamed ? `${name} = ${data[node]}` : data[node],
      notes: [note],
    };
  }
  const cells = [cellFrom(computedAt, data[node]), gradCell(recording, node)];
  const alerts = alertsFor(recording, [node], []);
  if (node in theirs) {
    alerts.push(cellFrom(recording.completeAt(node), `your grad: ${theirs[node]}`, "alert wrong"));
  }
  return {
    alerts,
    style: role[node],
    op: op[node],
    title: recording.name(node),
    tag: op[node] || recording.name(node).startsWith(role[node]) ? "" : role[node],
    rows: ["data", "grad"].map((caption, k) => ({ caption, cells: [cells[k]] })),
    brief: { caption: "", cells },
  };
}

/** Measure a face and place its words: in rows or, where boxes are many, on one line. */
function typeset(face, { oneLine = false, width = 0 } = {}) {
  const placeFor = (cell) => {
    const widths = ["not yet", ...cell.samples].map((text) => widthOf(text, 16, "bold"));
    return { ...word("", 16, "bold"), width: Math.max(...widths), cell };
  };
  const rowOf = ({ caption, cells }) => [
    word(caption, SMALLEST_TEXT, "normal", "faint"),
    ...cells.map(placeFor),
  ];
  const title = word(face.title, face.title.length > 20 ? SMALLEST_TEXT : 17, "bold", "title");
  const notes = face.notes.map((note) => [word(note, SMALLEST_TEXT, "normal")]);
  const tag =
    face.tag && title.width < 120 ? [word(face.tag, SMALLEST_TEXT, "normal", "faint")] : [];
  const lines = oneLine
    ? [[title, ...(face.brief ? rowOf(face.brief) : (notes.at(-1) ?? []))]]
    : [[title, ...tag], ...notes, ...face.rows.map(rowOf)];
  lines.push(...face.alerts.map((alert) => [placeFor(alert)]));

  const op = face.op && word(face.op, face.op.length === 1 ? 24 : SMALLEST_TEXT, "bold", "", 90);
  const left = (op ? op.width + 2 * PAD : 0) + PAD;
  const room = (word) => (word.width ? word.width + 10 : 0);
  const length = (words) => words.reduce((total, word) => total + room(word), -10);
  const right = Math.max(width - PAD, ...lines.map((words) => left + length(words)));
  lines.forEach(([first, ...rest], line) => {
    const y = PAD + 15 + line * LINE;
    Object.assign(first, { x: left, y });
    let x = right; // the others stand against the right edge
    for (const word of rest.toReversed()) {
      Object.assign(word, { x, y, anchor: "end" });
      x -= room(word);
    }
  });
  const height = lines.length * LINE + 2 * PAD;
  if (op) Object.assign(op, { x: (left - PAD) / 2, y: height / 2 + op.size / 3, anchor: "middle" });
  return { width: right + PAD, height, left, words: [...lines.flat(), ...(op ? [op] : [])] };
}

/** A word that is too wide loses its middle: long names differ from each other at their ends. */
function word(whole, size, weight, style = "", widest = WIDEST_TEXT) {
  let text = whole;
  for (let most = whole.length; widthOf(text, size, weight) > widest; most -= 2) {
    text = shortened(whole, most);
  }
  return { text, size, weight, style, width: widthOf(text, size, weight) };
}

function widthOf(text, size, weight) {
  ruler.font = `${weight} ${size}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}
