// A layered model: a small picture of what each neuron responds to, and the weights between them.

const TALLEST_COLUMN = 16; // a wider layer is a block of neurons, and its weights are a matrix
const BINS = 8;
const SKIP_ROOM = 2.8; // lines of text, below the neurons, for the arrows of skip connections

/** Where there is no grid to draw on, take the mean of `numbers` for each class, or as the target rises. */
function profile(scene, numbers) {
  const actual = scene.actual();
  const [[low, high], n] = [extent(actual), scene.classes?.length ?? BINS];
  const [sums, counts] = [new Float64Array(n), new Float64Array(n)];
  actual.forEach((y, i) => {
    const bin = scene.classes
      ? y
      : Math.min(n - 1, Math.floor((n * (y - low)) / (high - low || 1)));
    sums[bin] += numbers[i];
    counts[bin] += 1;
  });
  return sums.map((sum, bin) => sum / (counts[bin] || 1));
}

/** Draw a neuron's outputs, scaled to fill `box` unless they are all smaller than `faint`. */
function drawResponse(sheet, scene, box, numbers, faint = 0) {
  const [reach, { x, y, width, height }] = [Math.max(largest(numbers), faint) || 1, box];
  const shade = (number) => [signColour(number), Math.abs(number) / reach];
  if (scene.rows > 1) {
    const side = Math.min(scene.columns, Math.ceil(width / 2));
    const pick = (k) => Math.floor(((k + 0.5) * scene.columns) / side);
    const pixel = (i) => numbers[pick(Math.floor(i / side)) * scene.columns + pick(i % side)];
    return sheet.picture(box, side, side, (i) => shade(pixel(i)));
  }
  sheet.pen.fillStyle = paint("paper");
  sheet.pen.fillRect(x, y, width, height);
  const bars = Math.min(numbers.length, Math.ceil(width));
  for (let bar = 0; bar < bars; bar++) {
    const number = numbers[Math.floor((bar * numbers.length) / bars)];
    const [left, right] = [bar, bar + 1].map((k) => Math.round(x + (k * width) / bars));
    sheet.pen.fillStyle = paint(signColour(number));
    sheet.pen.fillRect(left, y + height / 2, right - left, (-0.45 * height * number) / reach);
  }
}

/** Place a square for each neuron, and a box around each column of squares. */
function arrange(sheet, counts, hasSkips) {
  const top = 2.6 * sheet.em;
  const tall = sheet.height - top - (hasSkips ? SKIP_ROOM : 0.2) * sheet.em;
  const across = counts.map((n) => (n > TALLEST_COLUMN ? Math.ceil(Math.sqrt(n / 3)) : 1));
  const shares = across.map((n) => n ** 0.5); // of the width; the gaps have about as much again
  const unit = Math.min(4.5 * sheet.em, sheet.width / (total(shares) + 1.2 * (counts.length - 1)));
  const columns = counts.map((n, c) => {
    const down = Math.ceil(n / across[c]);
    const pitch = Math.min((unit * shares[c]) / across[c], tall / down);
    const drop = across[c] > 1 ? pitch : Math.min(1.5 * pitch, tall / down);
    return { n, pitch, drop, width: pitch * across[c], height: drop * down };
  });
  const gap = (sheet.width - total(columns.map(({ width }) => width))) / (counts.length - 1);
  let x = 0;
  return columns.map(({ n, pitch, drop, width, height }, c) => {
    const [box, side] = [{ x, y: top + (tall - height) / 2, width, height }, 0.88 * pitch];
    x += width + gap;
    const tiles = range(0, n).map((i) => ({
      x: box.x + pitch * ((i % across[c]) + 0.5) - side / 2,
      y: box.y + drop * (Math.floor(i / across[c]) + 0.5) - side / 2,
      width: side,
      height: side,
    }));
    return { ...box, tiles, isBlock: across[c] > 1 };
  });
}

/** `weights` has a row for each neuron of `to`. `isDirect` if they multiply are the tiles of `from`. */
function drawWeights(sheet, weights, from, to, isDirect) {
  const [reach, fanIn] = [largest(weights) || 1, weights.length / to.tiles.length];
  const [left, right] = [from.x + from.width, to.x];
  if (from.isBlock || to.isBlock || !isDirect) {
    const side = Math.min(0.85 * (right - left), 0.8 * sheet.height);
    const [width, height] = [fanIn, to.tiles.length].map((n) => Math.min(side, 0.7 * sheet.em * n));
    const middle = to.y + to.height / 2;
    const box = { x: (left + right - width) / 2, y: middle - height / 2, width, height };
    sheet.line(
      [left, right].map((x) => [x, middle]),
      "line",
    );
    if (!weights.length) return;
    const shade = (i) => [signColour(weights[i]), Math.sqrt(Math.abs(weights[i]) / reach)];
    sheet.picture(box, fanIn, to.tiles.length, shade, { smooth: false });
    sheet.outline(box, "line");
    return;
  }
  weights.forEach((weight, i) => {
    const [a, b] = [from.tiles[i % fanIn], to.tiles[Math.floor(i / fanIn)]];
    const size = Math.tanh(Math.abs(weight) / clamp(reach, 0.7, 2)); // so that they are seen to grow
    const ends = [
      [a.x + a.width, a.y + a.height / 2],
      [b.x, b.y + b.height / 2],
    ];
    const style = { width: 0.6 + 0.18 * sheet.em * size, opacity: 0.25 + 0.6 * size };
    sheet.line(ends, signColour(weight), style);
  });
}

/** Draw an arrow for each skip connection, from the foot of one column to that of a later one. */
function drawSkips(sheet, skips, columns) {
  const { em } = sheet;
  const foot = largest(columns.map(({ y, height }) => y + height));
  for (const [from, to] of skips) {
    // Arrows that share a column must not hide each other. So a longer one lies further out.
    const length = (to.x - from.x) / sheet.width;
    const [start, end] = [from.x + (1 - length) * from.width, to.x + length * to.width];
    const [low, tip] = [foot + (0.3 + 1.3 * length) * em, to.y + to.height];
    const shaft = [
      [start, from.y + from.height],
      [start, low],
      [end, low],
      [end, tip],
    ];
    const head = [-1, 0, 1].map((k) => [end + 0.25 * em * k, tip + 0.4 * em * Math.abs(k)]);
    for (const points of [shaft, head]) sheet.line(points, "ink", { width: 1.3 });
  }
  sheet.text(counted(skips.length, "skip connection"), sheet.width / 2, foot + 2.2 * em);
}

/** For example, ["2 dead", "1 saturated"]. */
function ailments(states) {
  const count = (state) => states.filter((other) => other === state).length;
  return ["dead", "saturated"].filter(count).map((state) => `${count(state)} ${state}`);
}

/** Put into words, for a screen reader, what the picture marks. */
function describeNetwork(layers, health) {
  const name = (c) => (!c ? "the inputs" : layerName(layers, c - 1));
  const remarks = layers.flatMap(({ skips }, l) => [
    ...ailments(health[l]).map((words) => `${name(l + 1)}: ${words}`),
    ...skips.map((from) => `a skip connection from ${name(from)} to ${name(l + 1)}`),
  ]);
  return ["The network", ...remarks].join("; ");
}

const layerName = (layers, l) => (layers[l].weights.length ? `layer ${l}` : "the output");

/** Returns each square's box, with a function that gives the `words` for it. */
function drawNetwork(sheet, scene, { layers, state }, { onPoints, onGrid }, health) {
  const counts = [scene.inputs.length, ...layers.map((layer) => layer.size)];
  const hasSkips = layers.some((layer) => layer.skips.length);
  const columns = arrange(sheet, counts, hasSkips);
  const skips = layers.flatMap((layer, l) => layer.skips.map((c) => [columns[c], columns[l + 1]]));
  if (hasSkips) drawSkips(sheet, skips, columns);
  const heading = (c, line, words, ink) => {
    const [{ x, width }, room] = [columns[c], sheet.width / columns.length];
    const half = Math.min(room, sheet.pen.measureText(words).width) / 2;
    const middle = clamp(x + width / 2, half, sheet.width - half);
    sheet.text(words, middle, (0.7 + 1.2 * line) * sheet.em, { ink, room });
  };
  const hasGrid = scene.grid.length > 0;

  layers.forEach((layer, l) => {
    const weights = Float64Array.from((layer.places ??= summed(layer.weights)), (at) => state[at]);
    drawWeights(sheet, weights, columns[l], columns[l + 1], layer.isDirect);
  });

  heading(0, 0, counted(scene.inputs.length, "input"), "ink");
  scene.inputResponses ??= scene.inputs.map((_, k) =>
    hasGrid ? scene.grid.map((row) => row[k]) : profile(scene, scene.input(k)),
  );
  const tiles = columns[0].tiles.map((box, k) => {
    drawResponse(sheet, scene, box, scene.inputResponses[k]);
    sheet.outline(box, "line");
    return { ...box, words: () => `the input ${scene.inputs[k]}` };
  });

  let first = 0;
  layers.forEach((layer, l) => {
    const neurons = range(first, (first += layer.size));
    const responses = neurons.map((k) =>
      hasGrid ? onGrid.activation(k) : profile(scene, onPoints.activation(k)),
    );
    const faint = largest(...responses) / 4;
    columns[l + 1].tiles.forEach((box, j) => {
      drawResponse(sheet, scene, box, responses[j], faint);
      markHealth(sheet, box, health[l][j]);
      const name = `${layerName(layers, l)}, neuron ${j}`;
      const words = () => describeNeuron(name, onPoints.activation(neurons[j]), health[l][j]);
      tiles.push({ ...box, words });
    });
    heading(l + 1, 0, `${layer.size} ${layer.activation}`, "ink");
    heading(l + 1, 1, ailments(health[l]).join(", "), "broken");
  });
  return tiles;
}

function describeNeuron(name, outputs, state) {
  if (state === "dead") return `${name} is dead: it gives 0 at every data point`;
  const [low, high] = extent(outputs).map(formatted);
  return `${name}${state && ` is ${state}: it`} gives ${low} to ${high} at the data points`;
}

/** A saturated neuron has a bold frame, and a dead one is crossed out too. */
function markHealth(sheet, box, state) {
  const half = box.width / 2;
  sheet.outline(box, state ? "broken" : "line", state ? clamp(half / 6, 1, 2.5) : 1);
  if (state === "dead") sheet.cross([box.x + half, box.y + half], half, "broken", 1.5);
}
