// A layered model: a small picture of what each neuron responds to, and the weights between them.

const TALLEST_COLUMN = 16; // a wider layer is a block of neurons, and its weights are a matrix
const MOSTLY = 0.95; // the share of the points on which a saturated neuron is flat
const BINS = 8;

/** "dead" if it is off at every point, "saturated" if it is flat at nearly all, or else "". */
function health(outputs, slopes, flat) {
  if (slopes.every((slope, i) => slope === 0 && outputs[i] === 0)) return "dead";
  const flatOn = slopes.filter((slope) => Math.abs(slope) < flat).length;
  const isHinge = slopes.includes(0) && slopes.includes(1); // a ReLU is meant to be off at times
  return flatOn >= MOSTLY * slopes.length && !isHinge ? "saturated" : "";
}

/** With no grid to draw on: the mean of `numbers` for each class, or as the target rises. */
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

/** It is scaled to fill the box, unless all its numbers are below `faint`. */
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

/** A square for each neuron of each column, and the box around each column's squares. */
function arrange(sheet, counts) {
  const [top, tall] = [2.6 * sheet.em, sheet.height - 2.8 * sheet.em];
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

/** `weights` has a row for each neuron of `to`. `isFed` if their inputs are the tiles of `from`. */
function drawWeights(sheet, weights, from, to, isFed) {
  const [reach, fanIn] = [largest(weights) || 1, weights.length / to.tiles.length];
  const [left, right] = [from.x + from.width, to.x];
  if (from.isBlock || to.isBlock || !isFed) {
    const side = Math.min(0.85 * (right - left), 0.8 * sheet.height);
    const [width, height] = [fanIn, to.tiles.length].map((n) => Math.min(side, 0.7 * sheet.em * n));
    const middle = to.y + to.height / 2;
    const box = { x: (left + right - width) / 2, y: middle - height / 2, width, height };
    sheet.line(
      [left, right].map((x) => [x, middle]),
      "line",
    );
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

/** Returns each neuron's square with words for it, and words for the dead and the saturated. */
function drawNetwork(sheet, scene, learner, { onPoints, onGrid }) {
  const { layers, state } = learner;
  const columns = arrange(sheet, [scene.inputs.length, ...layers.map((layer) => layer.size)]);
  const heading = (c, line, words, ink) => {
    const [{ x, width }, room] = [columns[c], sheet.width / columns.length];
    const half = Math.min(room, sheet.pen.measureText(words).width) / 2;
    const middle = clamp(x + width / 2, half, sheet.width - half);
    sheet.text(words, middle, (0.7 + 1.2 * line) * sheet.em, { ink, room });
  };
  const hasGrid = scene.grid.length > 0;

  layers.forEach((layer, l) => {
    const weights = Float64Array.from((layer.places ??= summed(layer.weights)), (at) => state[at]);
    drawWeights(sheet, weights, columns[l], columns[l + 1], layer.isFed);
  });

  heading(0, 0, counted(scene.inputs.length, "input"), "ink");
  scene.inputResponses ??= scene.inputs.map((_, k) =>
    hasGrid ? scene.grid.map((row) => row[k]) : profile(scene, scene.input(k)),
  );
  const tiles = columns[0].tiles.map((box, k) => {
    drawResponse(sheet, scene, box, scene.inputResponses[k]);
    sheet.outline(box, "line");
    return { ...box, words: scene.inputs[k] };
  });

  const ailments = [];
  let neuron = 0;
  layers.forEach((layer, l) => {
    const responses = range(neuron, neuron + layer.size).map((k) =>
      hasGrid ? onGrid.activation(k) : profile(scene, onPoints.activation(k)),
    );
    const faint = largest(...responses) / 4;
    const states = columns[l + 1].tiles.map((box, j) => {
      const state = health(onPoints.activation(neuron), onPoints.slope(neuron), scene.flatSlope);
      neuron += 1;
      drawResponse(sheet, scene, box, responses[j], faint);
      markHealth(sheet, box, state);
      const [low, high] = extent(responses[j]).map(formatted);
      tiles.push({ ...box, words: `layer ${l}, neuron ${j}: from ${low} to ${high} ${state}` });
      return state;
    });
    heading(l + 1, 0, `${layer.size} ${layer.activation}`, "ink");
    const count = (state) => states.filter((other) => other === state).length;
    const ill = ["dead", "saturated"].filter(count).map((state) => `${count(state)} ${state}`);
    heading(l + 1, 1, ill.join(", "), "broken");
    ailments.push(...ill.map((words) => `layer ${l}: ${words}`));
  });
  return { tiles, ailments };
}

/** A saturated neuron has a bold frame, and a dead one is crossed out too. */
function markHealth(sheet, box, state) {
  const { x, y, width, height } = box;
  sheet.outline(box, state ? "broken" : "line", state ? clamp(width / 12, 1, 2.5) : 1);
  if (state !== "dead") return;
  for (const [from, to] of [
    [y, y + height],
    [y + height, y],
  ]) {
    sheet.line(
      [
        [x, from],
        [x + width, to],
      ],
      "broken",
      { width: 1.5 },
    );
  }
}
